// One operator's life as a Helm release. Each test goes on from the one before.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ClusterRoleBinding, ConfigMap } from "opless/kinds";
import { beforeAll, describe, expect, test } from "vitest";
import { parseDocuments } from "../../shared/files/documents.ts";
import { eventually, host, kube, notesProject, podsOf, restartsIn, takeTurn } from "./support/node.ts";

describe.skipIf(!host)("an operator's chart", () => {
  // Not the namespace that it was built for.
  const project = notesProject("chart", "platform");
  const { home, ref, run, write, reconciled, Note } = project;
  const suffix = ' {{ "a" }} $(B)';
  const build = async (release: 1 | 2) =>
    (await project.build(release, `--target pod --package helm --env 'SUFFIX=${suffix}'`))
      .replace("--namespace opless-chart", `--namespace ${home}`)
      .trim();
  const objectsOf = (yaml: string): any[] => parseDocuments(yaml, "output").map(({ value }) => value);
  const values = {
    replicas: 1,
    resources: { requests: { cpu: "10m" } },
    webhook: { resources: { requests: { cpu: "20m" } } },
    nodeSelector: { "kubernetes.io/hostname": "node" },
    env: { EXTRA: "extra" },
  };

  takeTurn();
  beforeAll(async () => {
    await project.init();
    writeFileSync(join(project.folder, "values.json"), JSON.stringify(values));
  });

  test.for(["pod", "knative"])(
    "for %s passes helm lint --strict, and has the kustomization's workloads",
    async (target) => {
      await project.build(1, `--target ${target} --package helm --out charted`);
      await project.build(1, `--target ${target} --out kustomized`);
      for (const set of [
        "replicas=1",
        "namespaces={a,default},monitoring.enabled=true,monitoring.labels.team=a",
      ]) {
        expect(await run(`helm lint --strict charted/chart --set '${set}'`)).toContain("0 chart(s) failed");
      }
      const rendered = objectsOf(
        await run(
          "helm template charted/chart --namespace opless-chart --no-hooks --show-only templates/workloads.yaml",
        ),
      );
      for (const { env } of rendered.flatMap(({ spec }) => spec.template?.spec.containers ?? [])) {
        expect(env.pop()).toEqual({ name: "OPLESS_NAMESPACES", value: "" });
      }
      const expected = objectsOf(await run("cat kustomized/kubernetes/workloads.yaml"));
      expect(rendered).toHaveLength(expected.length);
      expect(rendered).toEqual(expect.arrayContaining(expected));
    },
  );

  test("refuses values that are misspelt, of the wrong type or reserved", async () => {
    for (const set of ["replica=1", "replicas=many", "env.PORT=a", "env.OPLESS_ROLE=a", "namespaces={A}"]) {
      await expect(run(`helm template charted/chart --set '${set}'`)).rejects.toThrow("schema");
    }
  });

  test("is installed into the release's namespace with its values, and no pod restarts", async () => {
    await run(`${await build(1)} --values values.json`);
    await eventually(async () => expect((await write("a", "one")).spec.author).toBe("nobody"));
    await reconciled("a");
    expect((await kube.get(ConfigMap, ref("a")))?.data).toEqual({ text: `one${suffix}` });
    const { nodeSelector, resources } = values;
    const env = expect.arrayContaining([{ name: "EXTRA", value: "extra" }]);
    expect(await podsOf(home, "operator")).toMatchObject([
      { spec: { nodeSelector, containers: [{ resources, env }] } },
    ]);
    expect(new Set(await restartsIn(home))).toEqual(new Set([0]));
  });

  test("upgrades its CRDs with no failed request, and can be limited to namespaces", async () => {
    const stop = project.traffic();
    await run(`${await build(2)} --values values.json --set 'namespaces={chart,${home}}'`);
    await eventually(() => run("kubectl get --raw /apis/chart.opless.dev/v3"));
    expect((await stop()).failures).toEqual([]);
    const tag = await kube.create(project.Tag, { metadata: ref("a"), spec: { colour: "red" } });
    expect(tag.spec).toEqual({ colour: "red" });
    await write("a", "two");
    await reconciled("a");
    const mayList = (namespace: string) =>
      run(
        `kubectl -n ${namespace} auth can-i list configmaps --as system:serviceaccount:${home}:opless-chart || true`,
      );
    expect([await mayList("chart"), await mayList("default")]).toEqual(["yes\n", "no\n"]);
  });

  test("refuses an upgrade whose CRD would lose a field", async () => {
    await expect(run(`${await build(1)} --values values.json`)).rejects.toThrow("pre-upgrade hooks failed");
    expect(await run(`kubectl -n ${home} logs job/opless-chart-install`)).toContain(
      "would break stored objects",
    );
    expect((await kube.get(project.Tag, ref("a")))?.spec).toEqual({ colour: "red" });
  });

  test("is uninstalled with its CRDs and objects kept, and no finalizer, hook or right left", async () => {
    expect((await kube.get(Note, ref("a")))?.metadata.finalizers).toHaveLength(1);
    await run(`helm uninstall opless-chart --namespace ${home}`);
    const notes = await kube.list(Note, { namespace: "chart" });
    expect(notes.map(({ metadata }) => metadata.finalizers)).toEqual(Array(5).fill(undefined));
    expect((await kube.get(ConfigMap, ref("a")))?.data).toEqual({ text: `two${suffix}` });
    await kube.patch(Note, ref("a"), { spec: { text: "rude" } });
    const bindings = (await kube.list(ClusterRoleBinding)).map(({ metadata }) => metadata.name);
    expect(bindings.filter((name) => name.startsWith("opless-chart"))).toEqual([]);
  });
});
