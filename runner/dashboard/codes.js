// What each log code means, from the same declarations as `runner explain`.
"use strict";

/** Shows what stands between backticks as code. @param {string} text */
function prose(text) {
  return text.split("`").map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part));
}

/** @param {LogCode} code */
function codeCard(code) {
  /** @param {string} name @param {Child} text */
  const item = (name, text) => h("div", {}, h("dt", {}, name), h("dd", {}, text));
  return card(
    [code.code, " ", badge(code.level), h("small", {}, code.message)],
    null,
    h(
      "dl",
      { class: "body pair" },
      item("When", prose(code.meaning)),
      item("What to do", prose(code.fix)),
    ),
  );
}

/** @param {string} [wanted] @returns {Page} */
function codesPage(wanted = "") {
  /** @type {LogCode[] | null} */
  let codes = null;
  const list = h("div", { class: "stack" });

  /** @param {string} text */
  const show = (text) => {
    wanted = text;
    const found = (codes ?? []).filter((code) =>
      `${code.code} ${code.message}`.toLowerCase().includes(wanted.trim().toLowerCase()),
    );
    update(list, found.length > 0 ? found.map(codeCard) : empty("No code matches."));
  };
  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Log codes", "Every warning, error and alert has one."),
      h("div", { class: "toolbar" }, searchBox("Filter by code or message", show, wanted)),
      list,
    ),
    async refresh() {
      codes ??= await api("GET", "/codes");
      show(wanted);
    },
  };
}
