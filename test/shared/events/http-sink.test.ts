import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { expect, onTestFinished, test, vi } from "vitest";
import { createCertificate } from "../../../functions/webhook/certificate.ts";
import { httpSink, sinkBinding } from "../../../shared/events/http-sink.ts";
import { listen } from "../../../shared/telemetry/health.ts";
import { project } from "../../support/project.ts";

const trigger = { reconciler: "site", name: "a" };

test("the sink waits out the ten minutes that Knative allows a run, and no longer", async () => {
  const server = createServer().unref();
  const sink = httpSink(`http://127.0.0.1:${await listen(server, "127.0.0.1", 0)}`);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  async function answerAfter(seconds: number) {
    const sent = sink.send(trigger);
    const [, response] = await once(server, "request");
    vi.advanceTimersByTime(seconds * 1000);
    response.writeHead(204).end();
    return sent;
  }
  await expect(answerAfter(600)).resolves.toBeUndefined();
  await expect(answerAfter(620)).rejects.toThrow("did not answer");
});

test("the sink trusts a SinkBinding's certificates, and sends its current token", async () => {
  const { cert, key } = await createCertificate("127.0.0.1");
  const tokens: unknown[] = [];
  const server = createTlsServer({ cert, key }, (request, response) => {
    tokens.push(request.headers.authorization);
    response.writeHead(202).end();
  }).unref();
  const K_SINK = `https://127.0.0.1:${await listen(server, "127.0.0.1", 0)}`;
  const [bare, bundled] = await Promise.all([
    project({ "oidc/token": "first\n" }),
    project({ "knative-custom-certs/ca.crt": cert, "knative-custom-certs/..data/ca.crt": cert }),
  ]);
  await expect(httpSink(K_SINK, sinkBinding({ K_SINK }, bare("."))).send(trigger)).rejects.toThrow(
    /self.signed/,
  );

  const sink = httpSink(K_SINK, sinkBinding({ K_SINK, K_CA_CERTS: cert }, bare(".")));
  await sink.send(trigger);
  writeFileSync(bare("oidc/token"), "second");
  await sink.send(trigger);
  await httpSink(K_SINK, sinkBinding({ K_SINK }, bundled("."))).send(trigger);
  expect(tokens).toEqual(["Bearer first", "Bearer second", undefined]);
});
