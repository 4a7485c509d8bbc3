// Builds the page from nodes. Text only ever becomes a text node, never markup.
"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | ((event: Event) => void)>} attributes a function is the
 *   listener for the event of that name
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else if (value !== false) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  element.append(...toNodes(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function toNodes(child) {
  if (Array.isArray(child)) {
    return child.flatMap(toNodes);
  }
  if (child === false || child === null || child === undefined) {
    return [];
  }
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * Makes `parent` hold `children`, keeping the nodes that are the same already, so that a refresh
 * takes away neither the focus nor a selection. A kept button keeps its listener: its label must
 * say all that it acts on.
 * @param {Node} parent
 * @param {Child[]} children
 */
function update(parent, ...children) {
  const wanted = toNodes(children);
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) {
      parent.appendChild(node);
    } else if (old.cloneNode().isEqualNode(node.cloneNode())) {
      update(old, [...node.childNodes]);
    } else {
      old.replaceWith(node);
    }
  });
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** A path whose values can't change its shape. @param {(string | number)[]} parts */
function path(...parts) {
  return parts.map((part) => `/${encodeURIComponent(part)}`).join("");
}

/** @param {Child} label @param {(string | number)[]} parts */
function link(label, ...parts) {
  return h("a", { href: `#${path(...parts)}` }, label);
}
