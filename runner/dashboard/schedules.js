// Each schedule's newest occurrences, as a grid of outcomes by group.
"use strict";

const schedulesShown = 12;
const outcomeMarks = { succeeded: "✓", failed: "✕", superseded: "»", deferred: "‖", pending: "·" };

/** @param {string} outcome @param {Record<string, string>} attributes */
function outcomeCell(outcome, attributes) {
  const mark = outcomeMarks[/** @type {keyof typeof outcomeMarks} */ (outcome)];
  return h("a", { class: `cell ${tones[outcome] ?? "plain"}`, ...attributes }, mark);
}

/** The oldest is on the left. @param {Schedule} schedule @param {Occurrence[]} rows */
function outcomeGrid(schedule, rows) {
  const [newest, oldest] = [rows[0], rows.at(-1)];
  if (!newest || !oldest) {
    return empty("Nothing to show: it has not fired yet, or no group's bindings match its name.");
  }
  /** @param {Occurrence} row */
  const cell = ({ outcome, message_id, scheduled_at }) => {
    const title = `${moment(scheduled_at).textContent}: ${outcome}`;
    const href = `#${path("streams", schedule.stream, message_id)}`;
    return outcomeCell(outcome, { href, title, "aria-label": title });
  };
  const lines = [...new Set(rows.map((row) => row.consumer_group))].map((group) => {
    const cells = rows.filter((row) => row.consumer_group === group).map(cell);
    return [h("b", {}, group), h("div", { class: "cells" }, cells.reverse())];
  });
  const span = h(
    "div",
    { class: "span muted" },
    oldest.message_id !== newest.message_id && [moment(oldest.scheduled_at), " to "],
    moment(newest.scheduled_at),
  );
  return h("div", { class: "body outcomes" }, lines, span);
}

/** @param {Status} status @param {Schedule} schedule */
function scheduleButtons(status, { name, suspended }) {
  const toggle = async () => {
    await api("POST", path("schedules", name, suspended ? "unsuspend" : "suspend"));
    return `${suspended ? "Unsuspended" : "Suspended"} ${name}.`;
  };
  const run = async () => {
    /** @type {{message_id: number}} */
    const produced = await api("POST", path("schedules", name, "run"));
    return `Produced message ${produced.message_id}.`;
  };
  return [
    action(status, suspended ? "Unsuspend" : "Suspend", name, toggle),
    action(status, "Run", `${name} now`, run, { confirm: true }),
  ];
}

/** @param {Status} status @param {Schedule} schedule */
async function scheduleCard(status, schedule) {
  const limit = window.innerWidth < 720 ? 12 : 32;
  /** @type {Occurrence[]} */
  const rows = await api("GET", path("schedules", schedule.name, "messages"), { limit });
  const facts = [
    h("code", {}, schedule.cron),
    ` ${schedule.timezone} · into `,
    link(schedule.stream, "streams", schedule.stream),
    schedule.next_at && [" · next ", relative(schedule.next_at, status.now)],
  ];
  return card(
    [schedule.name, " ", schedule.suspended && badge("suspended"), h("small", {}, facts)],
    scheduleButtons(status, schedule),
    outcomeGrid(schedule, rows),
  );
}

/** @returns {Page} */
function schedulesPage() {
  let wanted = "";
  const search = searchBox("Filter by name", (text) => {
    wanted = text.toLowerCase();
    refreshNow();
  });
  const legend = Object.keys(outcomeMarks).map((outcome) =>
    h("span", {}, outcomeCell(outcome, { "aria-hidden": "true" }), outcome),
  );
  const list = h("div", { class: "stack" });
  return {
    element: h(
      "div",
      { class: "stack" },
      heading("Schedules", "What became of each occurrence, in each group."),
      h("div", { class: "toolbar" }, search, h("div", { class: "legend" }, legend)),
      list,
    ),
    async refresh(status) {
      const found = status.schedules.filter((schedule) => schedule.name.includes(wanted));
      const shown = found.slice(0, schedulesShown);
      const hidden = found.length - shown.length;
      update(
        list,
        await Promise.all(shown.map((schedule) => scheduleCard(status, schedule))),
        found.length === 0 && h("div", { class: "card" }, empty("No schedules here.")),
        hidden > 0 && empty(`${count(hidden)} more. Filter by name to find one.`),
      );
    },
  };
}
