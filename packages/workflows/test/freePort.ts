import { once } from "node:events"
import { createServer } from "node:net"

export const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as { port: number }
  await once(server.close(), "close")
  return String(port)
}
