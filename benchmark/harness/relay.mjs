// Stands between a contender and PostgreSQL. It counts what passes, and can hold back what the contender sends.
import { once } from "node:events"
import { connect, createServer } from "node:net"
import { answer } from "./child.mjs"

const counts = { statements: 0, trips: 0 }
let delay = 0

const relay = (client, server) => {
  let [unread, isAnswered] = [Buffer.alloc(0), true]
  client.on("error", () => {}).on("close", () => server.destroy())
  client.on("data", (chunk) => {
    if (isAnswered) counts.trips++
    isAnswered = false
    if (delay > 0) setTimeout(() => server.write(chunk), delay)
    else server.write(chunk)
  })
  server.on("error", () => client.destroy()).pipe(client)
  // Each message of the server is a letter and a length. "C" says that a statement is complete.
  server.on("data", (chunk) => {
    isAnswered = true
    unread = Buffer.concat([unread, chunk])
    while (unread.length >= 5 && unread.length > unread.readUInt32BE(1)) {
      if (unread.toString("latin1", 0, 1) === "C") counts.statements++
      unread = unread.subarray(1 + unread.readUInt32BE(1))
    }
  })
}

answer({
  listen: async (url) => {
    const { hostname, port } = new URL(url)
    const listener = createServer({ noDelay: true }, (client) =>
      relay(client, connect({ host: hostname, port: Number(port || 5432), noDelay: true }))
    )
    await once(listener.listen(0, "127.0.0.1"), "listening")
    return listener.address().port
  },
  counts: () => counts,
  delay: (millis) => void (delay = millis)
})
