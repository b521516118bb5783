// Installs a version of Kubernetes, such as 1.30, and prints the folder for $KUBEBUILDER_ASSETS.
import { kubernetesFromConda } from "../infra/local/binaries.ts";

console.log(await kubernetesFromConda(process.argv[2]));
