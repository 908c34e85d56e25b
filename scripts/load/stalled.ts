import { json, text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { spread, until } from "../chaos/timing.ts"
import { each, type Setting, startDesk, timed } from "./rig.ts"

// Each run's stream holds this twice, which is more than the system's socket buffers take.
const [pieces, pieceBytes] = [500, 16_000]

/** Times small runs before and while other clients have stopped reading long streams. */
export const stalled = async (setting: Setting): Promise<void> => {
  const { check, isShort } = setting
  const [clients, samples] = isShort ? [2, 30] : [10, 200]
  let [flooded, isOver] = [0, false]
  const desk = await startDesk(setting, async function* ({ prompt }) {
    if (prompt !== "Flood.") return yield "Hello."
    for (let piece = 0; piece < pieces; piece++) yield "x".repeat(pieceBytes)
    flooded++
    for (; !isOver; await sleep(1000)) yield "more "
  })
  const greet = async () => text(await desk.start({ user: "reader", streams: true }, "Greet."))
  const sample = () => each(samples, 1, () => timed(greet))

  await sample()
  const before = await sample()
  const unread = await each(clients, 1, () => desk.start({ user: "sleeper", streams: true }, "Flood."))
  await until("the long replies to be sent", () => flooded === clients)
  await sample()
  const during = await sample()
  console.log(`        A small run alone: ${spread(before, "ms")}`)
  console.log(`        Beside ${clients} clients that have stopped reading: ${spread(during, "ms")}`)

  isOver = true
  const listed = async <A>(path: string) =>
    (await json(await desk.send({ user: "sleeper" }, path))) as { items: Array<A> }
  let answered = 0
  for (const { id } of (await listed<{ id: string }>("/conversations")).items) {
    const deadline = performance.now() + 120_000
    const isAnswered = async () => (await listed(`/conversations/${id}/messages`)).items.length === 2
    while (!(await isAnswered()) && performance.now() < deadline) await sleep(500)
    if (await isAnswered()) answered++
  }
  const { heap } = await desk.memory()
  check(
    answered === clients,
    `${answered} of their ${clients} runs stored a reply unread, with ${heap.toFixed(0)} MB of heap`
  )

  const streams = await Promise.all(unread.map((response) => text(response)))
  const whole = streams.filter((all) => all.length > 2 * pieces * pieceBytes && all.includes('"status":"completed"'))
  check(whole.length === clients, `${whole.length} of ${clients} got their whole stream when they read on`)
  desk.stop()
}
