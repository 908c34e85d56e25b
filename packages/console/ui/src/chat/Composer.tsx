import { useMutation } from "@tanstack/react-query"
import { ArrowUp, Paperclip, Square, X } from "lucide-react"
import { useRef, useState } from "react"
import { path, request } from "../api/http.ts"
import type { Attachment } from "../api/wire.ts"
import { Problem } from "../parts/states.tsx"

interface Props {
  readonly isBusy: boolean
  readonly send: (prompt: string, attachments: ReadonlyArray<string>) => Promise<unknown>
  /** Given while there is a run to stop. */
  readonly stop: (() => void) | undefined
}

export const Composer = ({ isBusy, send, stop }: Props) => {
  const [text, setText] = useState("")
  const [files, setFiles] = useState<ReadonlyArray<Attachment>>([])
  const picker = useRef<HTMLInputElement>(null)
  const upload = useMutation({
    mutationFn: async (chosen: ReadonlyArray<File>) => {
      for (const file of chosen) {
        const added = await request<Attachment>(path`/attachments?name=${file.name}`, { method: "POST", file })
        setFiles((files) => [...files, added])
      }
    }
  })
  const canSend = !isBusy && !upload.isPending && (text.trim() !== "" || files.length > 0)
  const submit = () => {
    if (!canSend) return
    setText("")
    setFiles([])
    send(
      text,
      files.map(({ id }) => id)
    ).catch(() => {
      setText((typed) => text + typed)
      setFiles((added) => [...files, ...added])
    })
  }
  return (
    <>
      <Problem error={upload.error} />
      <div className="composer">
        {(files.length > 0 || upload.isPending) && (
          <div className="row files">
            {files.map((file) => (
              <button
                key={file.id}
                className="chip"
                aria-label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((other) => other !== file))}
              >
                {file.name} <X />
              </button>
            ))}
            {upload.isPending && (
              <span className="muted" role="status">
                Uploading…
              </span>
            )}
          </div>
        )}
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            upload.mutate([...(target.files ?? [])])
            target.value = ""
          }}
        />
        <button className="quiet icon" aria-label="Attach files" onClick={() => picker.current?.click()}>
          <Paperclip />
        </button>
        <textarea
          aria-label="Message"
          placeholder="Write a message…"
          rows={1}
          autoFocus
          value={text}
          onChange={({ target }) => setText(target.value)}
          onPaste={({ clipboardData }) => {
            if (!clipboardData.types.includes("text/plain")) upload.mutate([...clipboardData.files])
          }}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return
            event.preventDefault()
            submit()
          }}
        />
        {stop && (
          <button className="icon" aria-label="Stop" onClick={stop}>
            <Square fill="currentColor" />
          </button>
        )}
        <button className="primary icon" aria-label="Send" disabled={!canSend} onClick={submit}>
          <ArrowUp />
        </button>
      </div>
    </>
  )
}
