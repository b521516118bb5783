import { ReceiveMessageCommand, SendMessageCommand } from "@aws-sdk/client-sqs";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../../shared/kube/client.ts";
import { useCluster } from "../../support/cluster.ts";
import { startSqs } from "../../support/sqs.ts";

const ConfigMap = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };
const cluster = useCluster({ users: { nobody: [] }, apiServerFlags: ["--watch-cache=false"] });

test("enforces RBAC, and accounts for each user's requests", async () => {
  const namespace = await cluster.namespace();
  const operator = await connect({ kubeconfig: cluster.operatorKubeconfig });
  const nobody = await connect({ kubeconfig: cluster.plane.kubeconfigFor("nobody") });
  await operator.list(ConfigMap, { namespace });
  const since = await cluster.mark();
  await operator.create(ConfigMap, { metadata: { namespace, name: "a" } });
  await expect(nobody.list(ConfigMap, { namespace })).rejects.toMatchObject({ code: 403 });
  expect(await cluster.requests({ since, namespace })).toMatchObject([
    { user: "operator", verb: "create", resource: "configmaps", name: "a", code: 201, userAgent: "opless" },
    { user: "nobody", verb: "list", code: 403 },
  ]);
  expect(await cluster.requests({ user: "operator", namespace })).toHaveLength(2);
  expect(await cluster.kubectl("get", "configmaps", "-n", namespace, "-o", "name")).toBe("configmap/a\n");
});

test("expires a paged list when etcd is compacted", async () => {
  const namespace = await cluster.namespace();
  for (const name of ["a", "b"]) await cluster.kube.create(ConfigMap, { metadata: { namespace, name } });
  const page = await cluster.kube.page(ConfigMap, { namespace, limit: 1 });
  await cluster.plane.compact();
  await expect(cluster.kube.page(ConfigMap, { namespace, continue: page.continue })).rejects.toMatchObject({
    code: 410,
  });
});

test("keeps its address and data when the API server is killed, and collects garbage on request", async () => {
  const { kube, plane } = cluster;
  const namespace = await cluster.namespace();
  const { metadata } = await kube.create(ConfigMap, { metadata: { namespace, name: "owner" } });
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid: metadata.uid }];
  await kube.create(ConfigMap, { metadata: { namespace, name: "owned", ownerReferences } });
  await plane.killApiServer();
  await expect(kube.get(ConfigMap, metadata)).rejects.toThrow("Cannot reach");
  await plane.restartApiServer();
  await kube.delete(ConfigMap, metadata);
  expect(await kube.list(ConfigMap, { namespace })).toHaveLength(1);
  await plane.startControllerManager();
  await expect.poll(() => kube.list(ConfigMap, { namespace })).toEqual([]);
});

test("the local queue delivers a FIFO message and counts the calls", async () => {
  const sqs = await startSqs();
  onTestFinished(sqs.stop);
  const QueueUrl = await sqs.createQueue();
  const message = { QueueUrl, MessageBody: "hello", MessageGroupId: "g", MessageDeduplicationId: "1" };
  await sqs.client.send(new SendMessageCommand(message));
  const { Messages } = await sqs.client.send(new ReceiveMessageCommand({ QueueUrl }));
  expect(Messages).toMatchObject([{ Body: "hello" }]);
  expect(await sqs.calls()).toEqual({ CreateQueue: 1, SendMessage: 1, ReceiveMessage: 1 });
});
