import { once } from "node:events"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { spread, until } from "../chaos/timing.ts"
import { each, type Setting, startDesk, timed } from "./rig.ts"

const perPrincipal = 50

/** Holds many runs open while their model sends a word a second, and asks for more runs than the limits allow. */
export const streaming = async (setting: Setting): Promise<void> => {
  const { check, isShort } = setting
  const [count, heldFor] = isShort ? [200, 7] : [1000, 30]
  let [asked, words, isOver] = [0, 0, false]
  const desk = await startDesk(
    setting,
    async function* () {
      asked++
      for (; !isOver; await sleep(1000)) yield (words++, "word ")
    },
    count
  )
  const before = await desk.memory()

  let [heard, received] = [0, 0]
  const listen = async (index: number) => {
    const response = await desk.start({ user: `user-${Math.floor(index / perPrincipal)}`, streams: true }, "Talk.")
    let seen = ""
    response.on("data", (chunk) => {
      if (!seen.includes("text_delta") && (seen + chunk).includes("text_delta")) heard++
      seen += chunk
    })
    const isCompleted = once(response, "end").then(() => {
      received += seen.split("event: text_delta").length - 1
      return seen.includes('"status":"completed"')
    })
    return { isCompleted }
  }
  const refuse = async (limit: string, user: string, says: string) => {
    let refused = 0
    const times = await each(100, 1, () =>
      timed(async () => {
        const response = await desk.start({ user, streams: true }, "Talk.")
        if (response.statusCode === 429 && (await text(response)).includes(says)) refused++
      })
    )
    check(refused === 100, `Past the limit ${limit}, ${refused} of 100 starts got 429: ${spread(times, "ms")}`)
  }

  const streams = await each(count, 20, listen)
  await until("every stream's first word", () => heard === count)
  await sleep(heldFor * 1000)
  await refuse("for one principal", "user-0", `You have ${perPrincipal} runs`)
  await refuse("in all", "newcomer", "The server has")
  const during = await desk.memory()
  isOver = true
  const completed = (await Promise.all(streams.map(({ isCompleted }) => isCompleted))).filter(Boolean).length
  const { peakRss } = await desk.memory()
  desk.stop()

  check(
    completed === count && asked === count && received === words,
    `${count} streams held for ${heldFor} s: ${completed} completed, on ${asked} model calls, with ${received} of ${words} words`
  )
  const perRun = (((during.heap - before.heap) * 1000) / count).toFixed(0)
  check(
    peakRss < 1000,
    `Peak RSS ${peakRss.toFixed(0)} MB, from ${before.peakRss.toFixed(0)}; ${perRun} kB of heap a run`
  )
}
