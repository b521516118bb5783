import { createRequire, isBuiltin } from "node:module";
import { dirname, join, relative } from "node:path";
import type * as esbuild from "esbuild";

const { resolve: resolveOwn } = createRequire(import.meta.url);
/** The built code of this copy of opless. */
export const dist = join(dirname(resolveOwn("opless/package.json")), "dist");

/** The operator and the runtime must share one copy of opless, whichever its own project has. */
const thisCopy: esbuild.Plugin = {
  name: "this-copy",
  setup(build) {
    build.onResolve({ filter: /^opless(\/|$)/ }, ({ path }) => ({
      path: resolveOwn(path),
      sideEffects: false,
    }));
  },
};

/**
 * A CommonJS module in a file of its own has only a default export. So a lazy import goes through a module
 * that resolves, as a promise would, to what a static import gives.
 */
const lazyCommonJs: esbuild.Plugin = {
  name: "lazy-commonjs",
  setup(build) {
    build.onResolve({ filter: /./ }, async ({ path, kind, importer, resolveDir, with: attributes }) => {
      if (kind !== "dynamic-import" || attributes.type) return undefined;
      if (importer.startsWith(dist) && path.startsWith(".")) return undefined;
      const found = await build.resolve(path, { kind: "import-statement", importer, resolveDir });
      if (found.errors.length > 0 || found.external || found.namespace !== "file") return undefined;
      return { path: relative(dist, found.path), namespace: "lazy" };
    });
    build.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => ({
      contents: `import * as all from ${JSON.stringify(join(dist, path))}; export const then = (resolve) => resolve(all);`,
      resolveDir: dist,
    }));
  },
};

/** Importing a built-in module evaluates all its lazy exports: for node:http, that loads the whole of undici. */
const requiredBuiltins: esbuild.Plugin = {
  name: "required-builtins",
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" && isBuiltin(path)
        ? { path, namespace: "builtin", sideEffects: false }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

export const plugins = [thisCopy, lazyCommonJs, requiredBuiltins];
