import { randomUUID } from "node:crypto"
import pg from "pg"
import { startChild } from "./child.mjs"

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

/** A relay to a database without TLS, in a process of its own. It counts on the wire, so every driver is counted alike. */
export const startRelay = async (url) => {
  const { ask } = startChild(new URL("relay.mjs", import.meta.url))
  const port = await ask("listen", url)
  return {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href,
    counts: () => ask("counts"),
    delay: (millis) => ask("delay", millis)
  }
}
