// Work that goes through a list page by page can outlast the list's snapshot.
import { kind, z } from "opless";
import { expect, test } from "vitest";
import { getCrd, installCrds } from "../../../shared/crd/install.ts";
import { migrate } from "../../../shared/crd/migrate.ts";
import { resync } from "../../../shared/engine/commands/resync.ts";
import { useCluster } from "../../support/cluster.ts";
import { interruptMigration } from "../../support/migration.ts";
import { manualOperator } from "../../support/operator.ts";
import { Thing, thingReconciler } from "../../support/thing.ts";

// Without the watch cache, compacting etcd is what expires a snapshot.
const cluster = useCluster({ apiServerFlags: ["--watch-cache=false"] });

const numbered = (count: number) => Array.from({ length: count }, (_, index) => `n${1000 + index}`);
const expiredLists = async (since: number) =>
  (await cluster.requests({ since })).filter(({ verb, code }) => verb === "list" && code === 410);

test("a migration that is resumed after its snapshot has expired rewrites the rest, and only that", async () => {
  const { kube } = cluster;
  const settings = { group: "move.example.com", kind: "Note", scope: "Cluster", spec: z.object({}) } as const;
  const Old = kind({ ...settings, version: "v1" });
  const Note = kind({ ...settings, version: "v2" }).withVersion(Old);
  await installCrds(kube, [Old]);
  const notes = await Promise.all(numbered(5).map((name) => kube.create(Old, { metadata: { name } })));
  await installCrds(kube, [Note]);

  await interruptMigration(kube, Note, 2);
  await cluster.plane.compact();

  const since = await cluster.mark();
  expect(await migrate(kube, Note, { pageSize: 2 })).toMatchObject({ objects: 3, resumed: true });
  expect(await expiredLists(since)).toHaveLength(1);
  const versions = (await kube.list(Note)).map(({ metadata }) => metadata.resourceVersion);
  expect(notes.filter(({ metadata }) => versions.includes(metadata.resourceVersion))).toEqual([]);
  expect((await getCrd(kube, "notes.move.example.com"))?.status?.storedVersions).toEqual(["v2"]);
});

test("a resync whose snapshot expires between two pages sends each primary once", async () => {
  await installCrds(cluster.kube, [Thing]);
  const namespace = await cluster.namespace();
  const names = numbered(405);
  await Promise.all(
    names.map((name) => cluster.kube.create(Thing, { metadata: { name, namespace }, spec: {} })),
  );
  const operator = await manualOperator(
    cluster,
    thingReconciler(() => {}),
  );
  const sent: string[] = [];
  async function send({ name }) {
    if (sent.push(name) === 1) await cluster.plane.compact();
  }

  const since = await cluster.mark();
  expect(await resync({ ...operator, sink: { send } })).toEqual({ checked: 405, enqueued: 405, errors: [] });
  expect(await expiredLists(since)).toHaveLength(1);
  expect(sent.sort()).toEqual(names);
});
