import type { Refusal } from "effect-spec-agents"
import { ApiError, type Delivery, exchange, issuesOf, statusOf, unreachable } from "../api/http.ts"
import type { Json, JsonObject } from "../api/wire.ts"

/** An answer as an HTTP client gets it. */
export interface Answer {
  readonly status: number
  readonly millis: number
  readonly body: JsonObject
}

/** A refusal that keeps its whole answer. */
export class Refused extends ApiError {
  readonly answer: Answer
  readonly approvalId: string | undefined
  constructor(answer: Answer) {
    const { error } = answer.body as Partial<Refusal.Body>
    super(answer.status, error ?? { message: `The server answered ${answer.status}.` })
    this.answer = answer
    this.approvalId = error?.approvalId
  }
}

const attempt = async (path: string, json: Json, delivery: Partial<Delivery>): Promise<Answer> => {
  const startedAt = performance.now()
  const response = await exchange(path, { method: "POST", json, ...delivery })
  const body = await response.json().catch(() => Promise.reject(unreachable()))
  const answer = { status: response.status, body, millis: performance.now() - startedAt }
  if (!response.ok) throw new Refused(answer)
  return answer
}

/** An app without a store refuses a key and writes nothing. There, a lost answer cannot be asked for again. */
export const callSpec = (path: string, json: Json, delivery: Delivery): Promise<Answer> =>
  attempt(path, json, delivery).catch((error) => {
    if (issuesOf(error)[0]?.path[0] !== "Idempotency-Key") throw error
    return attempt(path, json, { signal: delivery.signal }).catch((error) => {
      throw statusOf(error) === 0 ? new ApiError(0, { code: "outcome_unknown", message: error.message }) : error
    })
  })
