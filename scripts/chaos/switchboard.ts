import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

/** A loopback proxy to a database, which can break the connections that it carries. */
export interface Switchboard {
  /** The database's URL through it. */
  readonly url: string
  /**
   * Open connections pass nothing more, and new ones work. After a `failover` the server has lost its end of them.
   * After a `drop`, as by a firewall, it keeps that end, with its transaction and locks.
   */
  readonly silence: (kind: "failover" | "drop") => void
  /** Resets the open connections. */
  readonly cut: () => void
  /** Silences new connections too, until what it gives is called. */
  readonly blackOut: () => () => void
  readonly close: () => void
}

/** `keepAliveMillis` is how long the server takes to notice a dropped connection by itself. It never does unless set. */
export const startSwitchboard = async (databaseUrl: string, keepAliveMillis?: number): Promise<Switchboard> => {
  const { hostname, port } = new URL(databaseUrl)
  const [sockets, live] = [new Set<Socket>(), new Set<readonly [client: Socket, server: Socket]>()]
  let isDark = false

  const hold = (socket: Socket) => {
    sockets.add(socket)
    return socket
      .setNoDelay()
      .on("error", () => {})
      .on("close", () => sockets.delete(socket))
  }

  const proxy = createServer((client) => {
    hold(client).resume()
    if (isDark) return
    const server = hold(connect(Number(port || 5432), hostname))
    const pair = [client, server] as const
    live.add(pair)
    for (const [from, to] of [pair, [server, client] as const]) {
      from.on("data", (chunk) => live.has(pair) && to.write(chunk))
      from.on("close", () => live.delete(pair) && to.end())
    }
  })
  await once(proxy.listen(0, "127.0.0.1"), "listening")

  const silence: Switchboard["silence"] = (kind) => {
    for (const [, server] of live) {
      if (kind === "failover") server.destroy()
      else if (keepAliveMillis) setTimeout(() => server.destroy(), keepAliveMillis).unref()
    }
    live.clear()
  }

  return {
    url: Object.assign(new URL(databaseUrl), { host: `127.0.0.1:${(proxy.address() as AddressInfo).port}` }).href,
    silence,
    cut: () => {
      for (const [client] of live) client.resetAndDestroy()
    },
    blackOut: () => {
      silence("drop")
      isDark = true
      return () => void (isDark = false)
    },
    close: () => {
      proxy.close()
      for (const socket of sockets) socket.destroy()
    }
  }
}
