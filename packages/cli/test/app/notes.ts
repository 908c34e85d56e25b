import { Effect, Schema } from "effect"
import { FieldMarking, Permission, SelectorSpec, ServiceSpec, SpecRegistry } from "effect-spec-agents"

const notes = [{ id: 1, ownerId: "me", text: "Buy milk", email: "me@example.com" }]
const Note = Schema.Struct({ id: Schema.Int, text: Schema.String, email: FieldMarking.hidden(Schema.String) })

class GetNote extends SelectorSpec<GetNote>()("get_note", {
  kind: "one",
  description: "One of your notes.",
  reads: { id: Schema.Int },
  presenter: Note
})
  .selector(({ id }) => notes.find((note) => note.id === id))
  .permissions(Permission.row(({ instance, principal }) => instance.ownerId === principal.id, "owns the note")) {}

class AddNote extends ServiceSpec<AddNote>()("add_note", {
  description: "Write a note.",
  reads: { text: Schema.String },
  presenter: Note
})
  .permissions(Permission.SignedIn)
  .service(({ args, principal }) =>
    Effect.sync(() => {
      const note = {
        id: notes.length + 1,
        ownerId: principal.id,
        text: args.text,
        email: `${principal.id}@example.com`
      }
      notes.push(note)
      console.log("A note was added.")
      return note
    })
  ) {}

export const specs = SpecRegistry.make(GetNote, AddNote)
