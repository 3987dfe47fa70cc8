// The CSS of the report, for screens of any width and for print.
#pragma once

#include <string_view>

namespace pgc::report {

inline constexpr std::string_view kStylesheet = R"(
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact }
body { font: 15px/1.45 Helvetica, Arial, sans-serif; color: #222; background: #fff; max-width: 932px;
       margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
h1 { font-size: 28px; line-height: 1.2; margin: 0 } h2 { font-size: 21px; margin: 36px 0 8px }
h3 { font-size: 18px; line-height: 1.3; margin: 0 } h4 { font-size: 13px; color: #595959; margin: 0 0 4px }
p { margin: 6px 0 } ul { margin: 0; padding: 0; list-style: none } .muted, small { color: #595959 }
small { font-size: 13px; font-weight: normal } code { font-size: 12.5px; white-space: pre-wrap }
#findings { list-style: disc; padding-left: 20px; margin: 12px 0 }
.card { border: 1px solid #d9d9d9; border-left: 6px solid var(--color); border-radius: 6px; padding: 14px 18px;
        margin: 14px 0 }
.card header { display: flex; gap: 10px; align-items: baseline } .card h3 small { white-space: nowrap }
.badge { flex: none; min-width: 30px; padding: 0 5px; border: 2px solid var(--color); border-radius: 15px;
         line-height: 26px; text-align: center; font-weight: bold }
.columns { display: flex; flex-wrap: wrap; gap: 10px 28px; margin-top: 12px }
.columns > * { flex: 1 1 260px; min-width: 0 } .columns li { font-size: 14px; margin-bottom: 3px }
.columns li b { margin-right: 4px }
.measure { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 10px; margin-bottom: 7px }
.measure > span + span { margin-left: auto; text-align: right } .measure b { font-size: 16px }
.track { position: relative; width: 100%; height: 7px } .percent { background: #eee }
.bar { height: 100%; background: var(--color) }
.tick { position: absolute; top: -3px; bottom: -3px; width: 2px; margin-left: -1px; background: #222 }
.rule { border-top: 1px solid #e6e6e6; padding-top: 10px; margin-top: 8px } .card > p { font-size: 13px; margin: 4px 0 0 }
.rule code { display: block; background: #f5f5f5; border-radius: 4px; padding: 6px 8px }
.exemplars li { font-size: 13px; margin-top: 4px }
.scroll { overflow-x: auto; margin: 12px 0 } figure { margin: 16px 0 }
svg { display: block; width: 100%; min-width: 640px; height: auto }
table { border-collapse: collapse; width: 100%; table-layout: fixed }
th, td { text-align: left; vertical-align: top; padding: 6px 16px 6px 0; border-bottom: 1px solid #e6e6e6 }
th { font-size: 13px; color: #595959; vertical-align: bottom } .number { text-align: right }
.scroll table { min-width: 560px } td small { display: block } td .track { height: 4px; margin-top: 2px }
#technical { font-size: 14px } #technical h3 { font-size: 16px; margin-top: 24px }
@media (max-width: 480px) { body { padding: 0 10px } .card { padding: 12px } h1 { font-size: 24px } }
@page { margin: 14mm }
@media print {
  body { margin: 0; padding: 0; max-width: none; zoom: 0.8 } .scroll { overflow: visible }
  svg, .scroll table { min-width: 0 } figcaption + .scroll svg { max-height: 480px }
  .card, tr, figure { break-inside: avoid } h2, h3, h2 + p { break-after: avoid }
}
)";

}  // namespace pgc::report
