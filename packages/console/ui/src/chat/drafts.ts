import { useSyncExternalStore } from "react"
import { useOverview } from "../api/catalog.ts"
import type { Failure } from "../parts/failures.ts"

// What a person has written and not sent, by conversation. It is kept with the tab's token, so it outlasts a change of
// screen, a reload and a new sign-in, and it is dropped when someone else's chat opens there.

/** It is on its way until it has an `id` or an `error`. */
export interface DraftFile {
  readonly key: number
  readonly name: string
  readonly id?: string
  readonly error?: Failure
}

/** What starts a run. */
export interface Outgoing {
  readonly prompt: string
  readonly attachments: ReadonlyArray<string>
}

export interface Draft {
  readonly text: string
  readonly files: ReadonlyArray<DraftFile>
  /** Whom a new chat is with. */
  readonly agent?: string
  /** What was sent when the conversation had so many turns, and is not known to have arrived. */
  readonly unconfirmed?: (Outgoing & { readonly turns: number }) | undefined
}

export type Change = (change: (draft: Draft) => Partial<Draft>) => void

interface Shelf {
  readonly owner: string
  readonly drafts: Readonly<Record<string, Draft>>
}

const slot = "console.drafts"
const blank: Draft = { text: "", files: [] }
const listeners = new Set<() => void>()
let shelf: Shelf | undefined

export const isUploading = ({ id, error }: DraftFile): boolean => id === undefined && error === undefined

const save = (next: Shelf): Shelf => {
  try {
    sessionStorage.setItem(slot, JSON.stringify(next))
  } catch {
    // A draft that is too large for the storage still lasts as long as the page.
  }
  return (shelf = next)
}

/** For a file whose upload no longer leads to its draft. */
export const cutShort = (file: DraftFile): DraftFile =>
  isUploading(file) ? { ...file, error: { message: "Its upload was interrupted. Attach it again." } } : file

const shelfOf = (owner: string): Shelf => {
  if (shelf?.owner === owner) return shelf
  const kept: Shelf | null = JSON.parse(sessionStorage.getItem(slot) ?? "null")
  const own = Object.entries(kept?.owner === owner ? kept.drafts : {})
  return save({
    owner,
    drafts: Object.fromEntries(own.map(([name, draft]) => [name, { ...draft, files: draft.files.map(cutShort) }]))
  })
}

const subscribe = (listener: () => void) => {
  listeners.add(listener)
  return () => void listeners.delete(listener)
}

/** The draft of a conversation or of a new chat, and the means to change any, also after the screen is left. */
export const useDraft = (id: string | undefined): readonly [Draft, (id: string | undefined) => Change] => {
  const { user } = useOverview()
  const owner = JSON.stringify([user.tenantId, user.id])
  const nameOf = (id: string | undefined) => (id === undefined ? "new" : `in ${id}`)
  const read = (id: string | undefined) => shelfOf(owner).drafts[nameOf(id)] ?? blank
  const changeOf =
    (id: string | undefined): Change =>
    (change) => {
      save({ owner, drafts: { ...shelfOf(owner).drafts, [nameOf(id)]: { ...read(id), ...change(read(id)) } } })
      for (const listener of listeners) listener()
    }
  return [useSyncExternalStore(subscribe, () => read(id)), changeOf]
}
