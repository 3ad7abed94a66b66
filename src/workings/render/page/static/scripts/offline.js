// The same answers as the server's, looked up in the data of an exported file (standalone.py).

import { cellId } from "./address.js";
import { say } from "./words.js";

export function offline(data) {
  const entry = (table, key) => (Object.hasOwn(table ?? {}, key) ? table[key] : undefined);

  const lookups = {
    section({ step, head }) {
      const heads = entry(data.sections, step);
      const section = heads?.find((each) => String(each.head) === String(head)) ?? heads?.[0];
      return section && { ...section, flow: data.parts[section.flow] };
    },
    cell({ cell: id }) {
      const cell = entry(data.cells, id);
      const operands = cell?.operands.map((number) => data.parts[number]);
      return cell && { ...cell, id, operands, matrix: data.parts[cell.matrix] };
    },
    heads: ({ view }) => data[view],
    links: ({ view, step, head }) =>
      entry(data.links, cellId(step, [head])) ?? entry(data.links, data[view]?.first),
  };

  return {
    live: false,

    holds({ cell, step }) {
      if (cell) return Object.hasOwn(data.cells, cell);
      return !step || Object.hasOwn(data.sections, step);
    },

    async ask(question, state) {
      const answer = question in lookups ? lookups[question](state) : data[question];
      if (!answer) throw new Error(say("notInFile"));
      return answer;
    },
  };
}
