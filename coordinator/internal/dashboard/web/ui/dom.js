// Builds and updates the page. Text is only ever added as text, so nothing that a user typed can become markup.

const svgTags = new Set(["svg", "path", "line", "rect", "circle"]);
const handlers = ["onclick", "oninput", "onchange", "onsubmit", "onpointermove", "onpointerleave"];

// h("a.button", {href}, "text") makes an element. Children that are false or absent are left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...rest.flat(Infinity).filter((child) => child !== false && child != null && child !== ""));
  return element;
}

// morph makes an element's children like another's, touching only what differs, so that focus and scrolling stay.
export function morph(shown, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old) return shown.append(child);
    // A button must not turn into another machine's between a press and its release.
    if (old.nodeName !== child.nodeName || old.dataset?.key !== child.dataset?.key) return old.replaceWith(child);
    if (old.nodeType === Node.TEXT_NODE) return void (old.data !== child.data && (old.data = child.data));
    for (const { name } of [...old.attributes]) if (!child.hasAttribute(name) && name !== "open") old.removeAttribute(name);
    for (const { name, value } of child.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of handlers) old[name] = child[name];
    morph(old, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}
