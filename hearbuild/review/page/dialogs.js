import { ask } from "./api.js";
import { button, el, kbd } from "./dom.js";

export const dialog = document.querySelector("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
// Focus would return to a button, which Enter and Space would then press.
dialog.addEventListener("close", () => document.activeElement.blur());

function open(title, ...content) {
  const heading = el("h1", {}, title, button("", "Close", "Esc", () => dialog.close()));
  dialog.replaceChildren(el("div", {}, heading, content));
  dialog.showModal();
}

function table(headings, rows) {
  return el("div.scrolls", {}, el("table.list", {},
    el("thead", {}, el("tr", {}, headings.map((heading) => el("th", {}, heading)))),
    el("tbody", {}, rows.map((cells) => el("tr", {}, cells.map((cell) => el("td", {}, cell)))))));
}

const share = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}% of ${whole}` : "none");
const TONES = { approved: ".good", rejected: ".bad" };

export async function showTeam() {
  const { questions, approved, rejected, reviewers, agreement } = await ask("team");
  const figures = { approved, rejected, open: questions - approved - rejected };
  open("Agreement",
    el("div.figures", {}, Object.entries(figures).map(([name, count]) =>
      el("div", {}, el("b", {}, count.toLocaleString()), name))),
    reviewers.length > 0 && table(
      ["Reviewer", "Judged", "Rejected", "Right answers, blind", "Right voices, blind"],
      reviewers.map((each) => [
        each.kind === "person" ? each.name : `${each.name} (program)`, each.judged, each.rejected,
        share(each.right_answers, each.answers), share(each.right_picks, each.picks)])),
    agreement.length
      ? table(["Reviewers", "Same verdict", "Cohen's kappa"], agreement.map((pair) => [
        pair.reviewers.join(" and "), share(pair.same, pair.shared),
        pair.kappa?.toFixed(2) ?? "None, since all their verdicts are alike"]))
      : el("p.muted", {}, "Agreement appears once two reviewers have judged the same question."),
    el("p.muted", {}, "Any rejection drops a question. Approval needs a person who found no fault " +
      "and picked the voice blind, and more right picks than wrong ones."));
}

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const OPINIONS = { approved: "no fault", rejected: "rejected", unconfirmed: "unconfirmed" };

export async function showHistory(reopen) {
  const verdicts = await ask("history");
  if (!verdicts.length) return open("Your verdicts", el("p.muted", {}, "None yet."));
  const list = table(["When, and clip", "Question", "You", "Overall", ""],
    verdicts.map(({ clip, time, question_id, question, opinion, status, comment }) => [
      [el("time", { datetime: time }, WHEN.format(new Date(time))), el("code.muted", {}, clip)],
      [question, comment && el("small.muted", {}, comment)],
      el(`span.badge${TONES[opinion] ?? ""}`, {}, OPINIONS[opinion]),
      el(`span.badge${TONES[status] ?? ""}`, {}, status),
      button("", "Change", null, () => {
        dialog.close();
        reopen({ clip, question_id });
      })]));
  const words = el("input", { placeholder: "Filter by clip, question or comment", "aria-label": "Filter", oninput: filter });
  const kind = el("select", { "aria-label": "Your verdict", onchange: filter },
    Object.entries({ "": "All verdicts", ...OPINIONS }).map(([value, name]) => el("option", { value }, name)));
  const count = el("span.muted", { role: "status" });
  function filter() {
    const wanted = words.value.toLowerCase().split(/\s+/);
    const fits = verdicts.map(({ clip, question, comment, opinion }) => {
      const text = `${clip} ${question} ${comment}`.toLowerCase();
      return ["", opinion].includes(kind.value) && wanted.every((word) => text.includes(word));
    });
    list.querySelectorAll("tbody tr").forEach((row, n) => (row.hidden = !fits[n]));
    count.textContent = `${fits.filter(Boolean).length} of ${fits.length}`;
  }
  filter();
  open("Your verdicts", el("div.filters", {}, words, kind, count), list);
}

const KEYS = {
  Listen: [
    ["Space", "Play or pause"], ["T", "Other twin, at the same instant"],
    ["← →", "Back or on 3 s"], ["↑ ↓", "Previous or next utterance"], ["Home", "To the start"],
    ["1 to 5", "Play an option or a voice"], ["Q", "Play what the question quotes"],
    ["R", "Play the reference voice"], ["S", "Play the re-voiced utterance"], ["V", "Play its real voice"]],
  Decide: [
    ["A to E", "Answer"], ["X", "Cannot tell"], ["Y N", "Yes or no to the marked check"],
    ["J K", "Next or previous check"], ["A", "Yes to the remaining checks"],
    ["O", "Change the overlap label"], ["C", "Comment"], ["Enter", "Save and go on"]],
  Move: [["U", "Undo"], ["P", "Skip this clip"], ["H", "Your verdicts"], ["G", "Agreement"], ["?", "These keys"]],
};

export function showKeys() {
  const keysOf = (text) => text.split(" ").map((key) => (key === "to" ? " to " : kbd(key)));
  open("Keys", el("div.keys", {}, Object.entries(KEYS).map(([group, keys]) =>
    el("section", {}, el("h2", {}, group),
      keys.map(([key, meaning]) => el("p", {}, el("span", {}, keysOf(key)), meaning))))));
}
