import { Secret } from "opless/kinds";
import { afterAll, beforeAll } from "vitest";
import operator, { MySQLSchema } from "../../examples/mysql/operator.ts";
import { installCrds } from "../../shared/crd/install.ts";
import { resync } from "../../shared/engine/commands/resync.ts";
import { restrictedKubeconfig } from "../support/account.ts";
import { useCluster } from "../support/cluster.ts";
import { type Mysql, startMysql } from "../support/mysql.ts";
import { conditionOf, eventually } from "../support/operator.ts";
import { type Stage, stagedOn } from "../support/stage.ts";

const cluster = useCluster();
const staged = stagedOn(cluster);
let server: Mysql;
let kubeconfig: string;
beforeAll(async () => {
  await installCrds(cluster.kube, [MySQLSchema]);
  server = await startMysql(cluster.kube);
  kubeconfig = await restrictedKubeconfig(cluster, operator);
}, 600_000);
afterAll(() => server?.stop());

async function schema(t: Stage, name: string, spec = {}, reason?: string) {
  await t.create(MySQLSchema, name, { spec });
  return t.reaches(MySQLSchema, name, reason);
}

const password = async (t: Stage, name: string) => atob((await t.has(Secret, name)).data.password);

async function remove(t: Stage, name: string) {
  await t.remove(MySQLSchema, name);
  await t.gone(MySQLSchema, name);
}

const encodingOf = async (name: string) => {
  const sql =
    "SELECT default_character_set_name AS encoding FROM information_schema.schemata WHERE schema_name = ?";
  return ((await server.root.query(sql, [name]))[0] as any)[0]?.encoding;
};

staged(
  "the Secret's password logs in, stays, is renewed with the Secret, and shows nowhere else",
  async (t) => {
    const { logs } = await t.run(operator, { kubeconfig });
    const { status } = await schema(t, "shop");
    t.expect(status).toMatchObject({
      url: `mysql://127.0.0.1:${server.port}/shop`,
      userName: "shop",
      secretName: "shop",
    });
    const first = await password(t, "shop");
    t.expect(await server.logsIn("shop", first, "shop")).toBe(true);

    await t.edit(MySQLSchema, "shop", { spec: { encoding: "latin1" } });
    const edited = await t.reaches(MySQLSchema, "shop");
    t.expect([await password(t, "shop"), await encodingOf("shop")]).toEqual([first, "latin1"]);
    t.expect(JSON.stringify([edited, logs])).not.toContain(first);

    await t.remove(Secret, "shop");
    const second = await password(t, "shop");
    await eventually(async () => t.expect(await server.logsIn("shop", second, "shop")).toBe(true));
    t.expect(await server.logsIn("shop", first)).toBe(false);

    await remove(t, "shop");
    t.expect([...(await server.schemas()), ...(await server.users())]).not.toContain("shop");
  },
);

staged("a dropped schema and a changed password come back with a resync", async (t) => {
  const running = await t.run(operator, { kubeconfig });
  await schema(t, "dropped");
  await running.stop();
  const manual = await t.manual(operator, { kubeconfig });
  const again = () =>
    resync({ ...manual, sink: { send: async (trigger) => void (await manual.handle(trigger)) } });
  await eventually(async () => t.expect(await again()).toEqual({ checked: 1, enqueued: 0, errors: [] }));
  await server.root.query("DROP DATABASE dropped");
  await server.root.query("ALTER USER dropped IDENTIFIED BY 'tampered'");
  t.expect((await again()).enqueued).toBe(1);
  t.expect(await server.logsIn("dropped", await password(t, "dropped"), "dropped")).toBe(true);
});

staged(
  "an existing schema or user is neither reset nor dropped unasked, and adoption fills the status",
  async (t) => {
    for (const sql of [
      "CREATE DATABASE legacy CHARACTER SET latin1",
      "CREATE TABLE legacy.orders (id INT PRIMARY KEY)",
      "CREATE USER legacy IDENTIFIED BY 'their-password'",
      "CREATE USER loner IDENTIFIED BY 'their-password'",
    ]) {
      await server.root.query(sql);
    }
    await t.run(operator, { kubeconfig });
    for (const [name, what] of [
      ["legacy", "schema"],
      ["loner", "user"],
    ] as const) {
      t.expect(conditionOf(await schema(t, name, {}, "NotOwned")).message).toContain(
        `mysql-${what} ${name} already exists`,
      );
      await remove(t, name);
      t.expect(await server.logsIn(name, "their-password")).toBe(true);
    }
    t.expect([await encodingOf("legacy"), await encodingOf("loner")]).toEqual(["latin1", undefined]);

    const { status } = await schema(t, "legacy", { adopt: true });
    t.expect(status).toMatchObject({
      url: t.expect.stringMatching(/\/legacy$/),
      userName: "legacy",
      secretName: "legacy",
    });
    t.expect(await server.logsIn("legacy", await password(t, "legacy"), "legacy")).toBe(true);
    await remove(t, "legacy");
    await t.expect(server.root.query("SELECT * FROM legacy.orders")).resolves.toBeDefined();
  },
);

staged("a second primary with the same name is refused, and its deletion drops nothing", async (t) => {
  await t.run(operator, { kubeconfig });
  await schema(t, "first", { name: "contested" });
  await schema(t, "second", { name: "contested", adopt: true }, "NotOwned");
  await remove(t, "second");
  t.expect(await server.logsIn("contested", await password(t, "first"), "contested")).toBe(true);
});

staged("names with quotes, backticks and wildcards stay names", async (t) => {
  await server.root.query("CREATE DATABASE wild1card");
  await t.run(operator, { kubeconfig });
  const names = ["a`; DROP DATABASE mysql; --", `it's "quoted" \\ ?`, "dotted.name@host", "wild_card", "%"];
  for (const [index, name] of names.entries()) {
    await schema(t, `odd-${index}`, { name });
    const secret = await password(t, `odd-${index}`);
    t.expect([
      await server.logsIn(name, secret, name),
      await server.logsIn(name, secret, "wild1card"),
    ]).toEqual([true, false]);
    await remove(t, `odd-${index}`);
    t.expect([...(await server.schemas()), ...(await server.users())]).not.toContain(name);
  }
  await schema(t, "encoded", { encoding: "latin1; DROP DATABASE wild1card" }, "ExternalError");
  t.expect(await server.schemas()).toContain("wild1card");
});
