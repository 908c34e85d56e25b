import { createHash } from "node:crypto"

export const accounts = 50
export const openingBalance = 1_000_000
export const transfersPerJob = 10
/** A larger transfer waits for the manager's approval. */
export const approvalAbove = 960
export const manager = "manager"
/** The owner of the routine, and the seconds between its times. */
export const [saver, routineSeconds] = ["saver", 4]
/** How long a starved pool has no connection to give: past a lease, and past the first look for lapsed ones. */
export const starvedMillis = 9000

export interface Transfer {
  readonly reference: string
  readonly payer: number
  readonly payee: number
  readonly amount: number
}

/** A whole number below `limit` that depends only on the seed and the label, so timing cannot change it. */
export const draw = (seed: string, label: string, limit: number): number =>
  createHash("sha256").update(`${seed}/${label}`).digest().readUInt32BE() % limit

/** The transfers that one run is to make, in order. */
export const transfersOf = (seed: string, job: string): ReadonlyArray<Transfer> =>
  Array.from({ length: transfersPerJob }, (_, index) => {
    const reference = `${job}.${index}`
    const payer = draw(seed, `${reference} payer`, accounts)
    const payee = (payer + 1 + draw(seed, `${reference} payee`, accounts - 1)) % accounts
    return { reference, payer, payee, amount: 1 + draw(seed, `${reference} amount`, 1000) }
  })

/** A workflow that began under one release, and waits for its owner through the deploy of the next. */
export interface Letter {
  readonly name: string
  readonly release: number
}

/** Each release words it anew. The scripted model answers with the prompt itself. */
export const draftPrompt = (letter: string, release: number): string => `Draft ${letter}, in wording ${release}.`
