// Runs in Chromium for test_report_in_browser.py: what each framed page looks like once it is laid out.

const overlap = (a, b) =>
  Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;

function inspect(page) {
  const problems = [];
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  for (const svg of all(page, "svg")) {
    const texts = all(svg, "text").map((text) => [text.textContent, text.getBoundingClientRect()]);
    texts.forEach(([content, box], i) => {
      if (!within(box, svg.getBoundingClientRect())) problems.push(`cut off: ${content}`);
      for (const [other, otherBox] of texts.slice(0, i)) {
        if (overlap(box, otherBox)) problems.push(`overlap: ${content} | ${other}`);
      }
    });
  }
  for (const box of [page.documentElement, ...all(page, "td, th, .card, .card div")]) {
    if (box.scrollWidth > box.clientWidth + 1) problems.push(`too wide: ${box.textContent.slice(0, 80)}`);
  }
  const contents = (selector) => all(page, selector).map((element) => element.textContent);
  return {
    problems,
    tags: [...new Set(all(page, "*").map((element) => element.localName))],
    attributes: [...new Set(all(page, "*").flatMap((element) => element.getAttributeNames()))],
    title: page.title,
    plots: all(page, "svg").map((svg) => all(svg, "text").map((text) => (text.querySelector("title") ?? text).textContent)),
    dots: all(page, "path[fill-opacity]").map((path) => path.getAttribute("fill")),
    cards: contents(".card .badge").map((text) => text.trim()),
    names: contents(".card h3 span"),
    comparison: contents(".comparison td:first-child"),
    rules: contents(".rule code"),
  };
}

window.addEventListener("load", () => {
  const found = [...document.querySelectorAll("iframe")].map((frame) => [frame.name, inspect(frame.contentDocument)]);
  document.body.textContent = encodeURIComponent(JSON.stringify(Object.fromEntries(found)));
});
