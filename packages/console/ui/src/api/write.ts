import { useMutation } from "@tanstack/react-query"
import * as Hash from "effect/Hash"
import * as Predicate from "effect/Predicate"
import { useRef, useState } from "react"
import { ApiError, deadline, type Delivery } from "./http.ts"

// The one way to send a write. Its key stays in the tab's storage until the write is known to have ended, so the same
// input is the same write after a lost answer, on another visit to the screen and after a reload.

const slotOf = (name: string) => `console.write.${name}`

// `crypto.randomUUID` is missing on a plain http origin.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-")

/** The order in which a form's fields were filled in does not make it another input. */
const inOrder = (_: string, value: unknown) =>
  Predicate.isObject(value) ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1))) : value

/** An input may hold secrets, so only its hash is kept. */
export const hashOf = (input: unknown): number => Hash.string(JSON.stringify([input], inOrder))

const keyFor = (name: string, input: unknown) => {
  const [prefix, kept] = [`${hashOf(input)}.`, sessionStorage.getItem(slotOf(name))]
  const key = kept?.startsWith(prefix) ? kept : prefix + newKey()
  sessionStorage.setItem(slotOf(name), key)
  return { key, isRepeat: key === kept }
}

const release = (name: string, key: string) => {
  if (sessionStorage.getItem(slotOf(name)) === key) sessionStorage.removeItem(slotOf(name))
}

/** Whether a write that failed so may have been made. */
export const isInDoubt = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 0 || error.status >= 500 || error.code === "outcome_unknown")

/** A 401 or a 429 comes before the key is looked at, so it says nothing of an earlier try. */
const hasEnded = (error: unknown) =>
  error instanceof ApiError && !isInDoubt(error) && ![401, 429].includes(error.status)

// A quick server answers between the two clicks of a double click, and between the strokes of a held key.
let isEcho = false
addEventListener("mousedown", ({ detail }) => (isEcho = detail > 1), true)
addEventListener("keydown", ({ repeat }) => (isEcho = repeat), true)

export interface Write<Input, A> {
  /** Sends the input, unless it is on its way already. It gives whether that succeeded, and never rejects. */
  readonly send: (input: Input) => Promise<boolean>
  readonly isPending: boolean
  /** What was sent last. It and its outcome go with the next `send` or `reset`. */
  readonly input: Input | undefined
  /** Whether that repeated a write whose end was not known. */
  readonly isRepeat: boolean
  readonly data: A | undefined
  readonly error: Error | null
  /** Takes the outcome off the screen, as when the person edits the input. A write under way is left alone. */
  readonly reset: () => void
  /** Makes the next `send` a new write, once a lost answer has been learned in another way. */
  readonly forget: () => void
}

/**
 * A write that a double click or a retry does not make twice. `name` says what it writes to, such as `reply/${id}`, and
 * `deliver` hands its second argument on to the request. A name keeps the key of its latest input alone.
 */
export const useWrite = <A, Input = void>(
  name: string,
  deliver: (input: Input, delivery: Delivery) => Promise<A>,
  handlers: {
    readonly onSuccess?: (answer: A, input: Input) => unknown
    readonly onError?: (error: Error, input: Input) => unknown
  } = {}
): Write<Input, A> => {
  const last = useRef<{ readonly text: string; readonly done: Promise<boolean>; isUnderWay: boolean }>(undefined)
  const textOf = (input: Input) => JSON.stringify([name, input], inOrder)
  const [isRepeat, setRepeat] = useState(false)
  const mutation = useMutation({
    ...handlers,
    mutationFn: async (input: Input) => {
      const { key, isRepeat } = keyFor(name, input)
      setRepeat(isRepeat)
      try {
        const answer = await deliver(input, { headers: { "idempotency-key": key }, signal: deadline() })
        release(name, key)
        return answer
      } catch (error) {
        if (hasEnded(error)) release(name, key)
        throw error
      }
    }
  })
  const send = (input: Input) => {
    const text = textOf(input)
    if (last.current?.text === text && (last.current.isUnderWay || isEcho)) return last.current.done
    const end = (succeeded: boolean) => () => {
      attempt.isUnderWay = false
      return succeeded
    }
    const done: Promise<boolean> = mutation.mutateAsync(input).then(end(true), end(false))
    const attempt = { text, done, isUnderWay: true }
    last.current = attempt
    return done
  }
  return {
    send,
    isPending: mutation.isPending,
    input: mutation.variables,
    isRepeat,
    data: mutation.data,
    error: mutation.error,
    reset: () => void (last.current?.isUnderWay || mutation.reset()),
    forget: () => sessionStorage.removeItem(slotOf(name))
  }
}
