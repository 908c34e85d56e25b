import { useQuery, useQueryClient } from "@tanstack/react-query"
import { Brain, Trash2 } from "lucide-react"
import { useState } from "react"
import { Link } from "wouter"
import { listAll, path, post, request } from "../api/http.ts"
import type { Note } from "../api/wire.ts"
import { isInDoubt, useWrite } from "../api/write.ts"
import { handsFocusOn } from "../parts/focus.ts"
import { fromNow } from "../parts/format.ts"
import { Page } from "../parts/layout.tsx"
import { Empty, Loaded, Notice, Problem } from "../parts/states.tsx"

const urlOf = ({ agent, name }: Note) => path`/memory/${agent}/${name}`

const NoteCard = ({
  note,
  erase,
  refresh
}: {
  note: Note
  erase: (url: string, what: string) => void
  refresh: () => unknown
}) => {
  const [{ agent, name, excerpt, size, updatedAt, untrusted }, url] = [note, urlOf(note)]
  const [isOpen, setOpen] = useState(false)
  const whole = useQuery({
    queryKey: ["note", url, updatedAt],
    queryFn: () => request<{ text: string }>(url),
    // Nobody should vouch for a note of which they have seen only the start.
    enabled: isOpen || untrusted === true
  })
  const approval = useWrite(url, (text: string, delivery) => post(`${url}/approve`, { text }, delivery), {
    onSuccess: refresh,
    onError: refresh
  })
  return (
    <li className="card padded stack" ref={handsFocusOn} tabIndex={-1}>
      <div className="row">
        <div className="grow">
          <h2>{name}</h2>
          <small className="muted">
            Noted by {agent}, {fromNow(updatedAt)}
          </small>
        </div>
        <button className="quiet icon" aria-label={`Erase ${name}`} onClick={() => erase(url, `the note "${name}"`)}>
          <Trash2 />
        </button>
      </div>
      <p className="text">{whole.data?.text ?? excerpt}</p>
      {!isOpen && !untrusted && size > new Blob([excerpt]).size && (
        <button onClick={() => setOpen(true)}>Read all</button>
      )}
      <Problem error={whole.error} retry={whole.refetch} />
      {untrusted && (
        <Notice
          tone="warn"
          action={
            whole.data && (
              // A double click's first may be refused, and its second meet words that nobody has read.
              <button ref={handsFocusOn} onClick={({ detail }) => detail > 1 || approval.send(whole.data.text)}>
                Approve note
              </button>
            )
          }
        >
          The agent wrote this after reading text that someone else wrote. Until you approve or erase it, the agent asks
          before each change that it makes. Approve it only if it says what you want.
        </Notice>
      )}
      {untrusted ? (
        <Problem error={approval.error} />
      ) : (
        (approval.data !== undefined || isInDoubt(approval.error)) && <Notice tone="good">Approved.</Notice>
      )}
    </li>
  )
}

const whatRemains =
  "Conversations in which a note was written or read still hold its words, until you delete those too."

export const Memory = () => {
  const client = useQueryClient()
  const query = useQuery({ queryKey: ["memory"], queryFn: () => listAll<Note>("/memory") })
  const refresh = () => client.invalidateQueries({ queryKey: ["memory"] })
  // It is safe to repeat. With a key, erasing a note that has been written anew could get the old answer.
  const erasure = useWrite("memory", ({ url }: { url: string; what: string }) => request(url, { method: "DELETE" }), {
    onSuccess: refresh,
    onError: refresh
  })
  // The list may show that an erasure went through whose answer never came, or that another tab was first.
  const isErased =
    erasure.data !== undefined ||
    (erasure.error !== null && query.data?.every((note) => !["/memory", urlOf(note)].includes(erasure.input!.url)))
  const erase = (url: string, what: string) => confirm(`Erase ${what}? ${whatRemains}`) && erasure.send({ url, what })
  return (
    <Page
      title="Memory"
      lead="The notes that agents keep about you from one conversation to the next."
      actions={
        !!query.data?.length && (
          <button ref={handsFocusOn} onClick={() => erase("/memory", "all your notes")}>
            <Trash2 /> Erase all
          </button>
        )
      }
    >
      {!isErased && <Problem error={erasure.error} retry={() => erasure.send(erasure.input!)} />}
      {isErased && (
        <Notice
          tone="neutral"
          action={
            <Link className="button" href="/chat">
              Conversations
            </Link>
          }
        >
          Erased {erasure.input!.what}. {whatRemains}
        </Notice>
      )}
      <Loaded query={query} what="memory">
        {(notes) =>
          notes.length === 0 ? (
            <Empty icon={Brain} title="Nothing remembered">
              When an agent notes something about you, you can read and erase it here.
            </Empty>
          ) : (
            <ul className="stack">
              {notes.map((note) => (
                <NoteCard key={urlOf(note)} note={note} erase={erase} refresh={refresh} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  )
}
