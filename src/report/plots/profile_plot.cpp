#include "report/plots/profile_plot.h"

#include <cmath>

#include "report/formatting.h"
#include "report/plots/scatter_plot.h"
#include "runtime/percent.h"

namespace pgc::report {
namespace {

constexpr double kHeatmapWidth = 900;
constexpr double kMargin = 12;
constexpr double kCellHeight = 22;
constexpr size_t kMaxHeaderLineCount = 5;
constexpr size_t kMaxHeatmapFeatures = 30;
constexpr size_t kMaxHeatmapClusters = 60;
// The difference, in standard deviations, at which the color saturates.
constexpr double kSaturationDifference = 2;

// A diverging blue-white-orange color map on which dark text stays readable.
std::string compute_cell_color(double difference) {
  constexpr std::array kLow{0x56, 0xA8, 0xE0};
  constexpr std::array kHigh{0xF0, 0x92, 0x38};
  constexpr std::string_view kDigits = "0123456789abcdef";
  const double fraction =
      std::isnan(difference) ? 0 : std::min(1.0, std::abs(difference) / kSaturationDifference);
  std::string color = "#";
  for (const int saturated : difference < 0 ? kLow : kHigh) {
    const auto value = static_cast<size_t>(std::lerp(0xF7, saturated, fraction));
    color += {kDigits[value / 16], kDigits[value % 16]};
  }
  return color;
}

std::string format_cell(const Feature& feature, const FeatureProfile& profile,
                        const DescriptiveStatistics& statistics, const CategoryFraction* level) {
  if (level != nullptr)
    return concat(feature.levels->format_label(level->level), " ", format_percent(level->fraction));
  if (std::isnan(statistics.mean)) return "-";
  if (feature.is_ordinal() && !profile.is_normalized())
    return feature.format_nearest_level(statistics.center);
  // Omit the time of day if the standard deviation exceeds one week.
  const bool is_instant = feature.unit == Unit::timestamp || feature.unit == Unit::timestamptz;
  if (is_instant && !profile.is_normalized() && profile.overall.stddev > 7 * kSecondsPerDay)
    return format_value(std::floor(statistics.center / kSecondsPerDay), Unit::date);
  return profile.format_center(statistics, feature.unit);
}

class Heatmap {
 public:
  Heatmap(const ClusteredRows& clustered_rows, const Profile& profile)
      : clustered_rows_(clustered_rows),
        profile_(profile),
        features_(profile.rank_features()),
        columns_(clustered_rows.get_nonempty_clusters()) {
    features_.resize(std::min(features_.size(), kMaxHeatmapFeatures));
    columns_.resize(std::min(columns_.size(), kMaxHeatmapClusters));
    double max_text_width = 72;
    for (const uint32_t f : features_) {
      name_width_ = std::max(name_width_, estimate_text_width(format_feature_label(f), kFontSize));
      for (const uint32_t c : columns_)
        max_text_width =
            std::max(max_text_width, estimate_text_width(format_cluster_cell(c, f), kFontSize) + 6);
    }
    // A name wraps, but should not break within a word.
    if (std::ranges::any_of(columns_, [&](uint32_t c) { return clustered_rows.find_name(c) != nullptr; }))
      max_text_width = std::max(max_text_width, 110.0);
    name_width_ = std::min(name_width_, 220.0) + 8;
    const double available_width = kHeatmapWidth - 2 * kMargin - name_width_;
    // Clusters that exceed the plot width wrap into further bands of about equal size.
    const auto max_band_size = static_cast<size_t>(available_width / std::min(max_text_width, 130.0)) - 1;
    const size_t band_count = (columns_.size() + max_band_size - 1) / max_band_size;
    band_size_ = (columns_.size() + band_count - 1) / band_count;
    cell_width_ = std::min(200.0, available_width / static_cast<double>(band_size_ + 1));
  }

  size_t get_band_count() const { return (columns_.size() + band_size_ - 1) / band_size_; }

  std::string render_svg(IndexRange bands) const {
    Svg svg(kHeatmapWidth, format_title());
    double top = draw_legend(svg, Svg::kTitleHeight);
    for (size_t band = bands.begin; band < bands.end; ++band) {
      check_for_interrupts();
      const size_t first = band * band_size_;
      top = draw_band(svg, std::span(columns_).subspan(first, std::min(band_size_, columns_.size() - first)),
                      top);
    }
    if (bands.end < get_band_count()) return svg.serialize_document(top);
    const size_t cluster_count = clustered_rows_.get_members().get_nonempty_cluster_count();
    if (features_.size() < clustered_rows_.get_features().size() || columns_.size() < cluster_count) {
      svg.draw_text({kMargin, top + kCellHeight / 2},
                    describe_shown_subset(features_.size(), columns_.size(), clustered_rows_),
                    {.color = kMutedColor});
      top += kCellHeight;
    }
    return svg.serialize_document(top);
  }

 private:
  std::string format_title() const {
    CenterKind kind = CenterKind::mean;
    bool has_category = false;
    for (const uint32_t f : features_) {
      kind = std::max(kind, profile_.get_feature(f).center_kind);
      has_category |= clustered_rows_.get_features()[f].is_categorical();
    }
    return concat("Each cluster's mean", kind == CenterKind::median ? " or, where marked, median" : "",
                  describe_normalization(kind), has_category ? ", or its most typical category" : "");
  }

  std::string format_feature_label(size_t f) const {
    const CenterKind kind = profile_.get_feature(f).center_kind;
    return concat(clustered_rows_.get_features()[f].name, kind == CenterKind::median          ? " (median)"
                                                          : kind == CenterKind::circular_mean ? " (circular)"
                                                                                              : "");
  }

  std::string format_cluster_cell(size_t cluster_index, size_t f) const {
    const ClusterFeatureProfile& cluster_profile = profile_.get_feature(f).clusters[cluster_index];
    return format_cell(clustered_rows_.get_features()[f], profile_.get_feature(f), cluster_profile.statistics,
                       cluster_profile.top_lift_level ? &*cluster_profile.top_lift_level : nullptr);
  }

  static double draw_legend(Svg& svg, double top) {
    constexpr double kSwatchWidth = 36;
    double left = kMargin;
    for (const int difference : {-2, -1, 0, 1, 2}) {
      svg.draw_rectangle({left, top, left + kSwatchWidth - 1, top + kCellHeight - 4},
                         compute_cell_color(difference));
      svg.draw_text({left + kSwatchWidth / 2, top + kCellHeight / 2 - 2},
                    concat(difference > 0 ? "+" : "", difference), {.anchor = TextAnchor::middle});
      left += kSwatchWidth;
    }
    svg.draw_text({left + 8, top + kCellHeight / 2 - 2}, "standard deviations from the mean of all rows",
                  {.color = kMutedColor});
    return top + kCellHeight + 8;
  }

  double draw_band(Svg& svg, std::span<const uint32_t> band, double top) const {
    const TextStyle centered{.anchor = TextAnchor::middle, .max_width = cell_width_ - 5};
    const auto get_column_left = [&](size_t column) {
      return kMargin + name_width_ + cell_width_ * static_cast<double>(column);
    };
    size_t header_line_count = 1;
    for (size_t c = 0; c < band.size(); ++c) {
      const std::string title = clustered_rows_.format_title(band[c]);
      size_t line_count = 0;
      for (const std::string_view line :
           wrap_to_width(title, kFontSize, centered.max_width, kMaxHeaderLineCount)) {
        svg.draw_text({get_column_left(c + 1) + cell_width_ / 2,
                       top + kCellHeight / 2 + kWrappedLineHeight * static_cast<double>(line_count++)},
                      line, centered);
      }
      header_line_count = std::max(header_line_count, line_count);
    }
    top += kWrappedLineHeight * static_cast<double>(header_line_count - 1);
    svg.draw_text({get_column_left(0) + cell_width_ / 2, top + kCellHeight / 2}, "All rows", centered);
    for (size_t c = 0; c < band.size(); ++c) {
      svg.draw_rectangle(
          {get_column_left(c + 1), top + kCellHeight, get_column_left(c + 2) - 1, top + kCellHeight + 4},
          get_marker(clustered_rows_, band[c]).get_color());
    }
    top += kCellHeight + 6;
    for (const uint32_t f : features_) {
      const Feature& feature = clustered_rows_.get_features()[f];
      const FeatureProfile& profile = profile_.get_feature(f);
      const double center_y = top + kCellHeight / 2;
      svg.draw_text({get_column_left(0) - 8, center_y}, format_feature_label(f),
                    {.anchor = TextAnchor::end, .max_width = name_width_ - 8 + 1e-6});
      const CategoryFraction* mode =
          profile.overall_fraction_range.size() > 0 ? profile.fractions.data() : nullptr;
      svg.draw_text({get_column_left(0) + cell_width_ / 2, center_y},
                    format_cell(feature, profile, profile.overall, mode),
                    {.anchor = TextAnchor::middle, .max_width = centered.max_width, .color = kMutedColor});
      for (size_t c = 0; c < band.size(); ++c) {
        svg.draw_rectangle({get_column_left(c + 1), top, get_column_left(c + 2) - 1, top + kCellHeight - 1},
                           compute_cell_color(profile.clusters[band[c]].difference));
        svg.draw_text({get_column_left(c + 1) + cell_width_ / 2, center_y}, format_cluster_cell(band[c], f),
                      centered);
      }
      top += kCellHeight;
    }
    return top + kMargin;
  }

  const ClusteredRows& clustered_rows_;
  const Profile& profile_;
  Buffer<uint32_t> features_;
  Buffer<uint32_t> columns_;
  double name_width_ = 0;
  double cell_width_ = 0;
  size_t band_size_ = 0;
};

}  // namespace

std::string describe_shown_subset(size_t feature_count, size_t cluster_count,
                                  const ClusteredRows& clustered_rows) {
  return concat("Shown: the ", feature_count, " most discriminative of ",
                format_count(clustered_rows.get_features().size(), "feature"), ", and ", cluster_count,
                " of ", format_count(clustered_rows.get_members().get_nonempty_cluster_count(), "cluster"),
                ". cluster.profile has them all.");
}

std::string plot_profile(const ClusteredRows& clustered_rows, const Profile& profile) {
  if (clustered_rows.get_rows().size() == 0) return render_empty_plot();
  const Heatmap heatmap(clustered_rows, profile);
  return heatmap.render_svg({0, heatmap.get_band_count()});
}

std::vector<std::string> plot_profile_bands(const ClusteredRows& clustered_rows, const Profile& profile) {
  const Heatmap heatmap(clustered_rows, profile);
  std::vector<std::string> plots;
  for (size_t band = 0; band < heatmap.get_band_count(); ++band)
    plots.push_back(heatmap.render_svg({band, band + 1}));
  return plots;
}

}  // namespace pgc::report
