import { BlockList, isIP } from "node:net";

const familyOf = (address: string) => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** Whether an address is the one given, or lies in the range given as CIDR. */
function covers(range: string, address: string): boolean {
  const [first = "", bits] = range.split("/");
  const width = isIP(first) === 6 ? 128 : 32;
  const prefix = Number(bits ?? width);
  if (!isIP(first) || !isIP(address) || !Number.isInteger(prefix) || prefix < 0 || prefix > width)
    return false;
  const list = new BlockList();
  list.addSubnet(first, prefix, familyOf(first));
  return list.check(address, familyOf(address));
}

/** `example.com` exempts that host and those below it, and `.example.com` only those below it. */
function exempts(entry: string, host: string, port: string): boolean {
  if (entry === "*" || covers(entry, host)) return true;
  const [, name = "", onlyPort = port] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || onlyPort !== port) return false;
  if (isIP(name) || isIP(host)) return covers(name, host);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

/** The proxy that the environment names for a server, by Go's rules. npm's packages know no CIDR ranges. */
export function proxyFor(server: URL, env = process.env): string | undefined {
  const setting = (name: string) => env[name] || env[name.toLowerCase()];
  const secure = server.protocol === "https:";
  const proxy = setting(secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  if (!proxy) return undefined;
  const host = server.hostname.replace(/^\[|\]$/g, "");
  const port = server.port || (secure ? "443" : "80");
  if (host === "localhost" || covers("127.0.0.0/8", host) || covers("::1", host)) return undefined;
  const entries = (setting("NO_PROXY") ?? "").toLowerCase().split(",");
  if (entries.some((entry) => exempts(entry.trim(), host, port))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
