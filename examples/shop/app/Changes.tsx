import { z } from "zod"
import { dollars } from "@/lib/money"

const Row = z.record(z.string(), z.unknown()).nullable()
const Preview = z.object({ changes: z.array(z.object({ before: Row, after: Row })) }).optional()

const show = (field: string, value: unknown) => (/cents$/i.test(field) ? dollars(Number(value)) : String(value))

/** The fields that an approval would change, each as it is and as it would be. */
export function Changes({ preview }: { preview: unknown }) {
  const lines = (Preview.parse(preview)?.changes ?? []).flatMap(({ before, after }) =>
    Object.entries(after ?? {})
      .filter(([field, value]) => value !== before?.[field])
      .map(([field, value]) => `Order ${after?.id}, ${field}: ${show(field, before?.[field])} → ${show(field, value)}`)
  )
  return (
    <ul>
      {lines.map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  )
}
