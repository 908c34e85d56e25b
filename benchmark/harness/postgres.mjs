import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { connect, createServer } from "node:net"
import pg from "pg"

/** Runs statements in order on a connection of their own, and gives the last one's rows. */
export const execute = async (url, ...statements) => {
  const client = new pg.Client(url)
  await client.connect()
  try {
    let result
    for (const statement of statements) result = await client.query(statement)
    return result.rows
  } finally {
    await client.end()
  }
}

/** An empty database on that server. */
export const createDatabase = async (server) => {
  const name = `benchmark_${randomUUID().replaceAll("-", "")}`
  await execute(server, `create database ${name}`)
  const url = Object.assign(new URL(server), { pathname: name }).href
  return { url, drop: () => execute(server, `drop database ${name} with (force)`) }
}

/** A relay to a database without TLS, which counts statements on the wire, so that every driver is counted alike. */
export const countStatements = async (url) => {
  const { hostname, port } = new URL(url)
  let count = 0
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: hostname, port: Number(port || 5432), noDelay: true })
    client.on("error", () => server.destroy()).pipe(server)
    server.on("error", () => client.destroy()).pipe(client)
    // Each message of the server is a letter and a length. "C" says that a statement is complete.
    let unread = Buffer.alloc(0)
    server.on("data", (chunk) => {
      unread = Buffer.concat([unread, chunk])
      while (unread.length >= 5 && unread.length > unread.readUInt32BE(1)) {
        if (unread.toString("latin1", 0, 1) === "C") count++
        unread = unread.subarray(1 + unread.readUInt32BE(1))
      }
    })
  })
  await once(relay.listen(0, "127.0.0.1"), "listening")
  return { url: Object.assign(new URL(url), { host: `127.0.0.1:${relay.address().port}` }).href, count: () => count }
}
