// One colour for each thing that a goroutine can be doing, on every page of a trace. They are names for color() or var().

/** @import { Stats } from "./model.js" */

export const gcColor = "series-6";
export const queueColor = "series-1";
export const syscallColor = "series-4";
export const runColor = "series-2";

/** The first that matches counts. @type {[RegExp, string][]} */
const activities = [
  [/^(execution|running)$/, runColor],
  [/^scheduler wait/, queueColor],
  [/^system call/, syscallColor],
  [/^stop-the-world/, "bad"],
  [/^GC|GC mark/, gcColor],
  [/network/, "series-5"],
  [/sleep/, "series-9"],
  [/chan receive|select/, "series-0"],
  [/chan send/, "series-3"],
  [/sync|\block\b|WaitGroup/, "series-8"],
];

/** @param {string} name of a state, a reason to block, or a task's activity. */
export function activityColor(name) {
  return activities.find(([pattern]) => pattern.test(name))?.[1] ?? "other";
}

/** Those that the timeline does not keep for the GC, the run queue and system calls. */
const forGroups = ["series-0", "series-2", "series-5", "series-3", "series-9", "series-8", "series-7"];

/** The program's own groups that ran longest, with a colour each. @param {Stats} stats */
export function groupColors(stats) {
  const busiest = stats.groups.filter((group) => !group.runtime && group.execution_ns > 0).slice(0, forGroups.length);
  return new Map(busiest.map(({ name }, i) => [name, forGroups[i]]));
}

/** The colour for a label on one of the others. @param {string} background */
export function inkOn(background) {
  return ["series-0", "series-2", "series-4", "series-6", "series-8"].includes(background) ? "#fff" : "#11151c";
}
