// Bundle the parts of the libraries that the page uses, and collect the licences of their packages.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const DIRECTORY = "aisnav_spark/report/assets/scripts/vendor";

const { metafile } = buildSync({
  stdin: { contents: readFileSync(`${DIRECTORY}/libraries.d.ts`, "utf8"), resolveDir: "." },
  outfile: `${DIRECTORY}/libraries.js`,
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
});

const [{ inputs }] = Object.values(metafile.outputs);
const bundledPaths = Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0);
const packageNames = new Set(
  bundledPaths.flatMap((path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []),
);
const namesByLicence = Map.groupBy([...packageNames].sort(), (name) =>
  readFileSync(globSync(`node_modules/${name}/LICENSE*`)[0], "utf8").trim(),
);
const sections = [...namesByLicence].map(([licence, names]) => `${names.join(", ")}\n\n${licence}\n`);
writeFileSync(`${DIRECTORY}/LICENSES`, sections.join("\n\n"));
