// What would keep a person from reading the open page, as a list of sentences.
(() => {
  const faults = new Set();
  const channels = (color) => color.match(/[\d.]+/g).map(Number);
  const linear = (v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = (color) => {
    const [red, green, blue] = channels(color).map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = (element) => {
    if (!element) return 1;
    const color = getComputedStyle(element).backgroundColor;
    return channels(color)[3] === 0 ? background(element.parentElement) : luminance(color);
  };
  const outside = (a, b) =>
    a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1;
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;

  document.querySelectorAll("details").forEach((details) => (details.open = true));
  if (document.documentElement.scrollWidth > innerWidth) faults.add("scrolls sideways");
  if (document.querySelector("script, img, iframe, link, a")) faults.add("foreign markup");
  if (matchMedia("(prefers-color-scheme: dark)").matches !== background(document.body) < 0.2)
    faults.add("ignores the scheme");

  for (const element of document.body.querySelectorAll(":not(title)")) {
    if (![...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim())) continue;
    const style = getComputedStyle(element), svg = element.closest("svg");
    const text = element.textContent.slice(0, 30), box = element.getBoundingClientRect();
    const ink = luminance(svg ? style.fill : style.color) + 0.05, paper = background(element) + 0.05;
    const zoom = svg ? svg.getScreenCTM().a : 1, frame = svg ?? element.closest(".card");
    if (Math.max(ink / paper, paper / ink) < 4.5) faults.add(`faint: ${text}`);
    if (parseFloat(style.fontSize) * zoom < 10.5) faults.add(`tiny: ${text}`);
    if (frame && outside(box, frame.getBoundingClientRect())) faults.add(`cut off: ${text}`);
    if (element.matches("text, em"))
      for (const other of element.parentElement.querySelectorAll("text, em"))
        if (other !== element && overlap(box, other.getBoundingClientRect()))
          faults.add(`overlaps: ${text}`);
  }
  return [...faults];
})();
