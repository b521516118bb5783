import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Context, Hono } from "hono";

interface Order {
  plan_id: string;
  parameters?: { size?: number };
}

interface Database {
  order: Order;
  bindings: Map<string, object>;
  work?: { operation: string; until: number; failure?: string };
}

const plans = [
  { id: "shared-plan", name: "shared", description: "Ready at once" },
  { id: "dedicated-plan", name: "dedicated", description: "Takes a moment" },
];

/** A small Open Service Broker. Its databases exist only in its memory. */
export function tinyBroker({ delayMs = 3000 } = {}) {
  const services = [
    {
      id: "tiny-db",
      name: "database",
      description: "A pretend database",
      bindable: true,
      plan_updateable: true,
      plans,
    },
  ];
  const databases = new Map<string, Database>();
  const find = (c: Context) => databases.get(c.req.param("id") as string);
  const isBusy = (database?: Database) => (database?.work?.until ?? 0) > Date.now();
  const busy = (c: Context) =>
    c.json({ error: "ConcurrencyError", description: "It is being worked on." }, 422);
  const orderOf = async (c: Context): Promise<Order> => {
    const { plan_id, parameters } = await c.req.json<Order>();
    return { plan_id, parameters };
  };

  /** A shared database answers at once, and a dedicated one is polled. */
  function carryOut(c: Context, id: string, database: Database, operation: string) {
    const failure = (database.order.parameters?.size ?? 0) > 100 ? "No disk is that large" : undefined;
    if (database.order.plan_id === "dedicated-plan") {
      databases.set(id, { ...database, work: { operation, until: Date.now() + delayMs, failure } });
      return c.json({ operation }, 202);
    }
    if (failure) return c.json({ description: failure }, 400);
    databases.set(id, { ...database, work: undefined });
    return c.json({}, operation === "provision" ? 201 : 200);
  }

  const app = new Hono().basePath("/v2");
  app.use(async (c, next) => {
    if (!c.req.header("x-broker-api-version")) return c.json({ description: "Name the API version." }, 412);
    for (const [id, database] of databases) {
      if (database.work?.operation === "deprovision" && !isBusy(database)) databases.delete(id);
    }
    return next();
  });
  app.get("/catalog", (c) => c.json({ services }));

  const instance = "/service_instances/:id";
  app.put(instance, async (c) => {
    const [database, order] = [find(c), await orderOf(c)];
    if (!database) return carryOut(c, c.req.param("id"), { order, bindings: new Map() }, "provision");
    if (!isDeepStrictEqual(order, database.order)) return c.json({}, 409);
    return database.work ? c.json({ operation: database.work.operation }, 202) : c.json({});
  });
  app.patch(instance, async (c) => {
    const database = find(c);
    if (!database) return c.json({ description: "There is no such database." }, 400);
    return isBusy(database)
      ? busy(c)
      : carryOut(c, c.req.param("id"), { ...database, order: await orderOf(c) }, "update");
  });
  app.delete(instance, (c) => {
    const database = find(c);
    if (!database) return c.json({}, 410);
    if (database.work?.operation === "deprovision") return c.json({ operation: "deprovision" }, 202);
    if (isBusy(database)) return busy(c);
    if (database.bindings.size > 0) return c.json({ description: "Unbind first." }, 400);
    const order = { plan_id: database.order.plan_id };
    if (database.work) return carryOut(c, c.req.param("id"), { ...database, order }, "deprovision");
    databases.delete(c.req.param("id"));
    return c.json({});
  });
  app.get(`${instance}/last_operation`, (c) => {
    const database = find(c);
    if (!database) return c.json({}, 410);
    const description = database.work?.failure;
    if (isBusy(database)) return c.json({ state: "in progress" });
    return c.json({ state: description ? "failed" : "succeeded", description });
  });

  const binding = `${instance}/service_bindings/:binding`;
  app.put(binding, (c) => {
    const [database, user] = [find(c), c.req.param("binding")];
    if (!database) return c.json({ description: "There is no such database." }, 400);
    if (isBusy(database)) return busy(c);
    const existed = database.bindings.has(user);
    if (!existed)
      database.bindings.set(user, { host: "db.example", port: 5432, user, password: randomUUID() });
    return c.json({ credentials: database.bindings.get(user) }, existed ? 200 : 201);
  });
  app.delete(binding, (c) => c.json({}, find(c)?.bindings.delete(c.req.param("binding")) ? 200 : 410));

  return { app, services, databases };
}
