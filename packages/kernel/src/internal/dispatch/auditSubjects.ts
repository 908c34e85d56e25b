import type { SubjectId } from "../../AuditSubject.ts"
import type { Draft, Subject } from "../declaration/draft.ts"
import type { Dispatch } from "./dispatch.ts"

const tell = (
  { draft, hooks }: Dispatch,
  isCreated: boolean,
  idOf: (declared: Draft["subjects"][number]["id"]) => SubjectId
): void => {
  for (const declared of hooks.onSubject ? draft.subjects : []) {
    const id = idOf(declared.id)
    if (id != null) hooks.onSubject!({ type: declared.type, id: String(id) }, isCreated)
  }
}

/** Tells the host what an item is about, once its row is found. */
export const tellFound = (call: Dispatch, input: Subject): void =>
  tell(call, false, (id) => (typeof id === "function" ? id(input) : undefined))

/** Tells the host of the row that an item's service has made. */
export const tellCreated = (call: Dispatch, row: unknown): void =>
  tell(call, true, (id) => (typeof id === "function" ? undefined : id.created(row)))
