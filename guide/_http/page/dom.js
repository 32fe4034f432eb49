// Strings become text nodes here, never markup. Nothing else on the page makes elements.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A table row. A cell is its content, or its content and its class. */
export function row(...cells) {
  const cell = (content, kind = "") => html("td", { class: kind }, content ?? "");
  return html("tr", {}, ...cells.map((each) => cell(...[each].flat())));
}

/** Leaves equal content alone, so that an update keeps the selection and is not announced. */
export function show(container, children) {
  const old = [...container.childNodes];
  if (old.length !== children.length || old.some((node, i) => !node.isEqualNode(children[i]))) {
    container.replaceChildren(...children);
  }
}
