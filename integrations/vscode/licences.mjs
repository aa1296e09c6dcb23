// Writes LICENSE.txt: our two licences, and that of each package in the bundle.

import fs from "node:fs";
import path from "node:path";

/** @param {string} file @returns {string} */
const read = (file) => fs.readFileSync(path.join(import.meta.dirname, file), "utf8");

/** @param {string} folder @returns {string} */
function licenceOf(folder) {
  const { name, version } = JSON.parse(read(`${folder}/package.json`));
  const file = fs.readdirSync(path.join(import.meta.dirname, folder)).find((name) => /^licen[cs]e/i.test(name));
  if (file === undefined) throw new Error(`${folder} has no licence file`);
  return `The bundle contains ${name} ${version}, under this licence:\n\n${read(`${folder}/${file}`)}`;
}

const inputs = Object.keys(JSON.parse(read("dist/bundled.json")).inputs);
const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
const parts = [
  "cargo-diag is under the MIT licence or the Apache licence 2.0, at your option.",
  read("../../LICENSE-MIT"),
  read("../../LICENSE-APACHE"),
  ...[...folders].sort().map(licenceOf),
];
fs.writeFileSync(path.join(import.meta.dirname, "LICENSE.txt"), parts.join(`\n\n${"-".repeat(80)}\n\n`));
