import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { Conflict, FieldMarking, Permission, Presenter, SelectorSpec, ServiceSpec } from "effect-spec-agents"
import { unrecorded } from "#kernel"
import { AgentStore } from "../AgentStore.ts"
import { Attachment } from "../records/AttachmentRepository.ts"
import { IsPerson, orInternal, pages } from "./storeSpecs.ts"
import { type Note, NoteSummary } from "../records/NoteRepository.ts"

// The store scopes every query to the principal, so being signed in is all that these ask.

const AttachmentOut = Presenter.make(
  Schema.Struct({
    ...Struct.pick(Attachment.fields, ["id", "mediaType", "kind", "charset", "size"]),
    name: FieldMarking.untrusted(Attachment.fields.name),
    createdAt: Schema.Date
  }),
  (attachment: Attachment) => ({ ...attachment, createdAt: new Date(attachment.createdAt) })
)

export class ListAttachments extends SelectorSpec<ListAttachments>()("list_attachments", {
  kind: "list",
  description: "Your attachments, newest first.",
  presenter: AttachmentOut
})
  .selector(() => pages(AgentStore.use(({ attachments }) => attachments.list)))
  .permissions(Permission.SignedIn) {}

export class DeleteAttachment extends ServiceSpec<DeleteAttachment>()("delete_attachment", {
  description: "Delete one of your attachments.",
  reads: { id: Schema.String },
  presenter: Schema.Struct({ id: Schema.String }),
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    Effect.as(orInternal(AgentStore.use(({ attachments }) => attachments.remove(args.id))), args)
  ) {}

const noteFields = {
  ...Struct.pick(NoteSummary.fields, ["agent", "name", "size", "untrusted"]),
  updatedAt: Schema.Date
}

const dated = <A extends NoteSummary>(note: A) => ({ ...note, updatedAt: new Date(note.updatedAt) })

export class ListNotes extends SelectorSpec<ListNotes>()("list_memory", {
  kind: "list",
  description: "The notes that agents keep on you.",
  reads: { agent: Schema.optionalKey(Schema.String) },
  presenter: Presenter.make(
    Schema.Struct({ ...noteFields, excerpt: FieldMarking.untrusted(Schema.String) }),
    dated<NoteSummary>
  )
})
  .selector(({ agent }) => pages(AgentStore.use(({ notes }) => notes.list(agent))))
  .permissions(Permission.SignedIn) {}

export class GetNote extends SelectorSpec<GetNote>()("get_memory", {
  kind: "one",
  description: "The whole of a note that an agent keeps on you.",
  reads: { agent: Schema.String, name: Schema.String },
  presenter: Presenter.make(Schema.Struct({ ...noteFields, text: FieldMarking.untrusted(Schema.String) }), dated<Note>)
})
  .selector(({ agent, name }) => orInternal(AgentStore.use(({ notes }) => notes.get(agent, name))))
  .permissions(Permission.SignedIn) {}

/** It takes the text that its caller has read, since an agent may have replaced that meanwhile. */
export class ApproveNote extends ServiceSpec<ApproveNote>()("approve_memory", {
  description: "Vouch for a note that an agent wrote after it had read someone else's text.",
  reads: { agent: Schema.String, name: Schema.String, text: unrecorded(Schema.String) },
  presenter: Schema.Struct({ agent: Schema.String, name: Schema.String }),
  idempotent: true,
  atomic: false
})
  .permissions(IsPerson)
  .service(
    Effect.fnUntraced(function* ({ args }) {
      const isSame = yield* orInternal((yield* AgentStore).notes.approve(args))
      return isSame ? args : yield* new Conflict({ message: "The note has changed or is gone. Read it again." })
    })
  ) {}

export class EraseNotes extends ServiceSpec<EraseNotes>()("erase_memory", {
  description: "Erase the notes that agents keep on you: all of them, or those of an agent or a name.",
  reads: { agent: Schema.optionalKey(Schema.String), name: Schema.optionalKey(Schema.String) },
  presenter: Schema.Struct({ erased: Schema.Int }),
  idempotent: true,
  atomic: false
})
  .permissions(Permission.SignedIn)
  .service(({ args }) =>
    Effect.map(orInternal(AgentStore.use(({ notes }) => notes.erase(args))), (erased) => ({ erased }))
  ) {}
