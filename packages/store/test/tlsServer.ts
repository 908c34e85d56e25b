import { execFile } from "node:child_process"
import * as Fs from "node:fs"
import * as Os from "node:os"
import * as Path from "node:path"
import { promisify } from "node:util"
import { freePort } from "./pgbouncer.ts"

/** The folder of PostgreSQL's programs. Tests that need a server of their own run only where it is set. */
export const postgresBin: string | undefined = process.env.POSTGRES_BIN || undefined

// It refuses to run as root.
const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {}

/**
 * A PostgreSQL on loopback whose certificate, from `ca.crt`, names only `localhost`. The role `postgres` gets in either
 * way, `secure` only with TLS, `plain` only without, and `client` only with its certificate.
 */
export const startTlsServer = async () => {
  const folder = Fs.mkdtempSync(Path.join(Os.tmpdir(), "tls-"))
  Fs.chmodSync(folder, 0o777)
  const file = (name: string) => Path.join(folder, name)
  const run = (program: string, args: string, ...more: Array<string>) =>
    promisify(execFile)(program, [...args.split(" "), ...more], { cwd: folder, ...user })
  const pg = (program: string, args: string, ...more: Array<string>) =>
    run(Path.join(postgresBin!, program), args, ...more)

  const certify = (name: string, subject: string, more = "") =>
    run(
      "openssl",
      `req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout ${name}.key -out ${name}.crt -subj /CN=${subject}${more}`
    )
  const signed = " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false"
  await Promise.all([certify("ca", "ca"), certify("other", "other"), pg("initdb", "-D data -U postgres --no-sync")])
  await certify("server", "localhost", `${signed} -addext subjectAltName=DNS:localhost`)
  await certify("client", "client", signed)
  Fs.writeFileSync(file("ca.cnf"), "[ca]\ndefault_ca = own\n[own]\ndatabase = revoked.txt\ndefault_md = sha256")
  Fs.writeFileSync(file("revoked.txt"), "")
  const asCa = "ca -config ca.cnf -cert ca.crt -keyfile ca.key"
  await run("openssl", `${asCa} -revoke server.crt`)
  await run("openssl", `${asCa} -gencrl -crldays 2 -out revoked.crl`)
  await run("openssl", "pkey -in client.key -out locked.key -aes256 -passout pass:sesame")
  Fs.writeFileSync(
    file("data/pg_hba.conf"),
    ["local all all trust", "host all postgres all trust", "hostssl all secure all trust"]
      .concat("hostnossl all plain all trust", "hostssl all client all cert")
      .join("\n")
  )
  const port = await freePort()
  const files = `-c ssl_cert_file=${file("server.crt")} -c ssl_key_file=${file("server.key")} -c ssl_ca_file=${file("ca.crt")}`
  await pg("pg_ctl", "start -D data -l log -w -o", `-h 127.0.0.1 -p ${port} -k ${folder} -c fsync=off ${files}`)
  const psql = (command: string) => pg("psql", `-h ${folder} -p ${port} -U postgres -At -c`, command)
  await psql(["secure", "plain", "client"].map((role) => `create role ${role} login superuser;`).join(""))
  return {
    port,
    file,
    async setTls(value: "on" | "off") {
      await psql(`alter system set ssl = ${value}`)
      await psql("select pg_reload_conf()")
      while ((await psql("show ssl")).stdout.trim() !== value);
    },
    stop: () => pg("pg_ctl", "stop -D data -m immediate").finally(() => Fs.rmSync(folder, { recursive: true }))
  }
}
