import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query"
import { Brain, Trash2 } from "lucide-react"
import { useState } from "react"
import { listAll, path, request } from "../api/http.ts"
import type { Note } from "../api/wire.ts"
import { fromNow } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded, Problem } from "../parts/states.tsx"

const NoteCard = ({
  note: { agent, name, excerpt, size, updatedAt },
  erase
}: {
  note: Note
  erase: (url: string, what: string) => void
}) => {
  const url = path`/memory/${agent}/${name}`
  const [isOpen, setOpen] = useState(false)
  const whole = useQuery({
    queryKey: ["note", url, updatedAt],
    queryFn: () => request<{ text: string }>(url),
    enabled: isOpen
  })
  return (
    <li className="card padded stack">
      <div className="row">
        <div className="grow">
          <h2>{name}</h2>
          <small className="muted">
            Noted by {agent}, {fromNow(updatedAt)}
          </small>
        </div>
        <button className="quiet icon" aria-label={`Erase ${name}`} onClick={() => erase(url, "this note")}>
          <Trash2 />
        </button>
      </div>
      <p className="text">{whole.data?.text ?? excerpt}</p>
      {!isOpen && size > new Blob([excerpt]).size && <button onClick={() => setOpen(true)}>Read all</button>}
      <Problem error={whole.error} retry={whole.refetch} />
    </li>
  )
}

export const Memory = () => {
  const client = useQueryClient()
  const query = useQuery({ queryKey: ["memory"], queryFn: () => listAll<Note>("/memory") })
  const { mutate, error } = useMutation({
    mutationFn: (url: string) => request(url, { method: "DELETE" }),
    onSuccess: () => client.invalidateQueries({ queryKey: ["memory"] })
  })
  const erase = (url: string, what: string) => confirm(`Erase ${what} for good?`) && mutate(url)
  return (
    <Page
      title="Memory"
      lead="The notes that agents keep about you from one conversation to the next."
      actions={
        !!query.data?.length && (
          <button onClick={() => erase("/memory", "all your notes")}>
            <Trash2 /> Erase all
          </button>
        )
      }
    >
      <Problem error={error} />
      <Loaded query={query} what="memory">
        {(notes) =>
          notes.length === 0 ? (
            <Empty icon={Brain} title="Nothing remembered">
              When an agent notes something about you, you can read and erase it here.
            </Empty>
          ) : (
            <ul className="stack">
              {notes.map((note) => (
                <NoteCard key={`${note.agent}/${note.name}`} note={note} erase={erase} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  )
}
