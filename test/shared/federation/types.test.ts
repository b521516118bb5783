import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { kind, z } from "opless";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Job,
  Namespace,
  Secret,
  Service,
  ServiceAccount,
} from "opless/kinds";
import { beforeAll, describe, test } from "vitest";
import { getCrd, installCrds } from "../../../shared/crd/install.ts";
import { FederatedTypeConfig } from "../../../shared/federation/kinds.ts";
import { parseDocuments } from "../../../shared/files/documents.ts";
import { isWrite } from "../../support/cluster.ts";
import { both, managed, federated, on, system } from "../../support/federation.ts";
import { conditionOf, eventually, reaches } from "../../support/operator.ts";

import { useFederation } from "../../support/federation-suite.ts";

const { host, one, two, federate, succeed, staged } = useFederation();
const publicFiles = process.env.OPLESS_PUBLIC_FILES ?? "";

const gadget = (group: string, name = "Gadget") =>
  kind({
    group,
    version: "v1",
    kind: name,
    shortNames: [name.slice(0, 3).toLowerCase()],
    spec: z.object({ size: z.int() }),
    status: z.object({ note: z.string().optional() }),
  });
const Gadget = gadget("a.example.com");

beforeAll(() =>
  Promise.all([installCrds(host.kube, [Gadget]), installCrds(one.kube, [Gadget, gadget("b.example.com")])]),
);

describe.concurrent("types", () => {
  staged("are enabled, paused, and disabled while it runs, and their copies outlive the CRD", async (t) => {
    const FedGadget = federated("Gadget");
    const config = { name: "gadgets.a.example.com", namespace: system };
    const configure = async (spec: object, status: object) => {
      await host.kube.patch(FederatedTypeConfig, config, { spec });
      await eventually(async () =>
        t.expect((await host.kube.get(FederatedTypeConfig, config))?.status).toMatchObject(status),
      );
    };
    await succeed("enable", "GAD");
    await t.federate("cluster1", "cluster2");
    await t.create(host, FedGadget, "g", {
      spec: { template: { spec: { size: 1 } }, placement: on("cluster1", "cluster2") },
    });
    const { message } = await t.reports(FedGadget, "g", { cluster1: "ok", cluster2: "CreationFailed" });
    t.expect(message).toContain("does not serve Gadget");
    await installCrds(two.kube, [Gadget]);
    await t.reports(FedGadget, "g", both);
    await configure({ statusCollection: "Enabled" }, { statusController: "Running" });
    await t.edit(one, Gadget, "g", { status: { note: "hello" } }, { subresource: "status" });
    await t.has(host, FedGadget, "g", { status: { clusters: [{ remoteStatus: { note: "hello" } }, {}] } });

    await configure({ propagation: "Disabled" }, { propagationController: "NotRunning" });
    await t.edit(host, FedGadget, "g", { spec: { template: { spec: { size: 2 } } } });
    await t.create(host, FedGadget, "old", {
      metadata: { finalizers: ["kubefed.io/sync-controller"] },
      spec: {},
    });
    await host.kube.delete(FedGadget, t.ref("old"));
    await sleep(1000);
    t.expect((await t.get(one, Gadget, "g")).spec.size).toBe(1);
    await configure({ propagation: "Enabled" }, { propagationController: "Running" });
    await t.has(one, Gadget, "g", { spec: { size: 2 } });
    await t.gone(host, FedGadget, "old");

    await succeed("disable", "gadget", "--delete-crd");
    t.expect(await getCrd(host.kube, "federatedgadgets.types.kubefed.io")).toBeUndefined();
    t.expect(await t.get(one, Gadget, "g")).toBeDefined();
  });

  test.concurrent(
    "are refused before anything is written, and updated when enabled again",
    async ({ expect }) => {
      const there = ["--host-cluster-context", "cluster1", "--kubefed-namespace", "other"];
      const refusal = async (...args: string[]) => {
        const { code, stderr } = await federate("enable", ...args, ...there);
        expect(code).toBe(1);
        return stderr;
      };
      const writes = async (since: number) =>
        (await one.requests({ since, user: "admin" })).filter(
          (each) => isWrite(each) && /definitions|typeconfigs/.test(each.resource ?? ""),
        );
      expect(await refusal("pods")).toContain('namespace "other" does not exist');
      await succeed("install", ...there);
      await succeed("enable", "gadgets.a.example.com", "events", ...there);

      const since = await one.mark();
      expect(await refusal("Gadget")).toContain("gadgets.a.example.com, gadgets.b.example.com");
      expect(await refusal("nonsense")).toContain('no type "nonsense"');
      expect(await refusal("pods", "gadgets.b.example.com")).toContain("already uses the CRD");
      expect(await refusal("gadgets.a.example.com", "--federated-version", "v2")).toContain(
        "cannot be changed",
      );
      expect(await refusal("events.events.k8s.io", "--federated-group", "x.example.com")).toContain(
        "equivalent API",
      );
      expect(await succeed("enable", "pods", "--dry-run", ...there)).toContain("pods created (dry run)");
      const printed = await succeed("enable", "HPA", "--version", "v1", "-o", "yaml", ...there);
      const [config, crd] = parseDocuments(printed, "stdout").map(({ value }): any => value);
      expect(config.spec.targetType).toEqual({
        group: "autoscaling",
        version: "v1",
        kind: "HorizontalPodAutoscaler",
        pluralName: "horizontalpodautoscalers",
        scope: "Namespaced",
      });
      expect(crd.spec.names.shortNames).toEqual(["fhpa"]);
      const templateOf = (each: any) =>
        each.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.template.properties.spec
          .properties;
      expect(templateOf(crd).maxReplicas.type).toBe("integer");
      expect(await writes(since)).toEqual([]);

      const grown = kind({
        ...Gadget.definition,
        spec: z.object({ size: z.int(), color: z.string().optional() }),
      } as any);
      await installCrds(one.kube, [grown]);
      const file = join(one.plane.folder, "directives.yaml");
      const directive = (name: string, spec = "") =>
        `kind: EnableTypeDirective\r\nmetadata: {name: ${name}}\r\nspec: {${spec}}\r\n---\r\n`;
      writeFileSync(
        file,
        `\uFEFF${directive("gadgets.a.example.com")}${directive("gadgets.b.example.com", "federatedGroup: b.example.com")}`,
      );
      await succeed("enable", "-f", file, ...there);
      expect(templateOf(await getCrd(one.kube, "federatedgadgets.types.kubefed.io")).color.type).toBe(
        "string",
      );
      expect(await getCrd(one.kube, "federatedgadgets.b.example.com")).toBeDefined();
    },
  );
});

describe.skipIf(!publicFiles).concurrent("kubefed's own files", () => {
  const samples = join(publicFiles, "kubefed-samples");

  test.concurrent("apply unchanged and propagate as it describes", async ({ expect }) => {
    const directives = readdirSync(join(samples, "enabletypedirectives")).map((file) =>
      join(samples, "enabletypedirectives", file),
    );
    await succeed("enable", "-f", ...directives);
    await succeed("enable", "clusterrolebindings.rbac.authorization.k8s.io");
    await host.kubectl("apply", "-f", join(samples, "sample1/namespace.yaml"));
    await host.kubectl("apply", "-f", join(samples, "sample1"));

    const ref = (name: string) => ({ name: `test-${name.toLowerCase()}`, namespace: "test-namespace" });
    const copies: Record<string, any[]> = {};
    for (const target of [
      Namespace,
      ConfigMap,
      Secret,
      Deployment,
      Job,
      Service,
      ServiceAccount,
      ClusterRole,
      ClusterRoleBinding,
    ]) {
      await reaches(
        host,
        federated(target.kind, target.plural, target.namespaced || target === Namespace),
        ref(target.kind),
      );
      copies[target.kind] = await Promise.all(
        [one, two].map(({ kube }) => kube.get<any>(target, ref(target.kind))),
      );
      expect(copies[target.kind]).toMatchObject([
        { metadata: { labels: managed } },
        { metadata: { labels: managed } },
      ]);
    }
    expect(copies.ConfigMap!.map(({ data }) => data)).toEqual([{ A: "ala ma kota" }, { foo: "bar" }]);
    expect(copies.Secret!.map(({ data }) => data?.A ?? "")).toEqual(["YWxhIG1hIGtvdGE=", ""]);
    expect(copies.Job!.map(({ spec }) => spec.parallelism)).toEqual([1, 2]);
    expect(
      copies.Deployment!.map(({ spec, metadata }) => [
        spec.replicas,
        spec.template.spec.containers[0].image,
        metadata.annotations.foo,
      ]),
    ).toEqual([
      [3, "nginx", undefined],
      [5, "nginx:1.17.0-alpine", undefined],
    ]);
    const ingress = await reaches(host, federated("Ingress", "ingresses"), ref("ingress"), "Invalid");
    expect(ingress.status.clusters.map(({ status }: any) => status)).toEqual([
      "CreationFailed",
      "CreationFailed",
    ]);
    expect(conditionOf(ingress, "Propagation").message).toMatch(/service(Name|Port)/);
  });

  staged("are joined by a third party's custom resource", async (t) => {
    const crd = join(publicFiles, "crds/cert-manager-certificate.yaml");
    await Promise.all(
      [host, two].map((each) => each.kubectl("create", "-f", crd).then(() => each.established("-f", crd))),
    );
    await succeed("enable", "cert");
    await t.federate("cluster2");
    const spec = { secretName: "tls", issuerRef: { name: "ca" }, dnsNames: ["example.com"] };
    await t.create(host, federated("Certificate"), "c", {
      spec: { template: { spec }, placement: on("cluster2") },
    });
    await t.has(
      two,
      {
        group: "cert-manager.io",
        version: "v1",
        kind: "Certificate",
        plural: "certificates",
        namespaced: true,
      },
      "c",
      { spec },
    );
  });

  test.concurrent("are upgraded in place by install", async ({ expect }) => {
    const there = ["--host-cluster-context", "cluster2", "-n", "default"];
    const files = ["kubefed-core.yaml", "kubefed-federated-types.yaml"].flatMap((file) => [
      "-f",
      join(publicFiles, "crds", file),
    ]);
    await two.kubectl("create", ...files);
    await two.established(...files);
    const [config] = parseDocuments(await succeed("enable", "secrets", "-o", "yaml", ...there), "stdout");
    await two.kube.create(FederatedTypeConfig, config!.value as any);
    expect(await succeed("install", ...there)).toContain("federatedsecrets.types.kubefed.io configured");
    expect(JSON.stringify(await getCrd(two.kube, "federatedsecrets.types.kubefed.io"))).toContain(
      '"opless":{',
    );
  });
});
