// A function under AWS's own Runtime Interface Emulator and runtime client, as in its base images.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { parse } from "yaml";
import { freePort } from "../../infra/local/child.ts";
import { eventually } from "./operator.ts";
import { startProcess } from "./process.ts";
import { goTools, lambdaRuntimeClient } from "./tools.ts";

export async function installEmulator() {
  const [runtime, tools] = await Promise.all([lambdaRuntimeClient(), goTools("test/full/lambda-emulator")]);
  return { ...runtime, emulator: join(tools, "aws-lambda-rie") };
}

/** Starts one function of a build's serverless.yml. `env` stands for what CloudFormation would fill in. */
export async function startEmulated(root: string, name: string, env: NodeJS.ProcessEnv) {
  const { emulator, node, client } = await installEmulator();
  const { provider, functions } = parse(readFileSync(join(root, "serverless.yml"), "utf8"));
  const { handler, timeout } = functions[name];
  const [address, runtimeApi] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const flags = ["--runtime-interface-emulator-address", address, "--runtime-api-address", runtimeApi];
  const child = startProcess(emulator, [...flags, node, client, handler], {
    cwd: root,
    env: {
      ...provider.environment,
      LAMBDA_TASK_ROOT: root,
      AWS_LAMBDA_FUNCTION_TIMEOUT: `${timeout}`,
      ...env,
    },
  });
  await eventually(() => fetch(`http://${address}`));
  // Like a real execution environment, it takes one invocation at a time.
  const inTurn = pLimit(1);
  return {
    process: child,
    /** Returns the function's result, or throws its error. */
    async invoke(event: unknown): Promise<any> {
      const url = `http://${address}/2015-03-31/functions/function/invocations`;
      const result: any = await inTurn(async () =>
        (await fetch(url, { method: "POST", body: JSON.stringify(event) })).json(),
      );
      if (result?.errorType) throw new Error(result.errorMessage);
      return result;
    },
    // On SIGTERM, the emulator also ends the runtime.
    stop: async () => void (await child.stop()),
  };
}
