import type { Principal } from "effect-spec-agents"
import { agent } from "@/lib/agent"
import { dollars } from "@/lib/money"
import { suggestions } from "@/lib/script"
import { currentUser, prisma } from "@/lib/session"
import { ListOrders } from "@/lib/specs"
import { decide, signIn, signOut } from "./actions"
import { Changes } from "./Changes"
import { Chat } from "./Chat"

async function SignIn() {
  const users = await prisma.user.findMany({ orderBy: { id: "asc" } })
  return (
    <form>
      <h1>Shop</h1>
      <p>This is a demo, so there are no passwords. Sign in as:</p>
      {users.map(({ id, name }) => (
        <button key={id} formAction={signIn.bind(null, id)}>
          {name}
        </button>
      ))}
    </form>
  )
}

// The page calls the same spec as the assistant, under the same permission.
async function Orders({ principal }: { principal: Principal }) {
  const { items } = await agent.dispatch(ListOrders, {}, { principal })
  return (
    <section aria-label="Orders">
      <h2>Your orders</h2>
      <table>
        <thead>
          <tr>
            {["Order", "Item", "Status", "Paid", "Refunded"].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map(({ id, item, status, cents, refundedCents }) => (
            <tr key={id}>
              <td>{id}</td>
              <td>{item}</td>
              <td>{status}</td>
              <td>{dollars(cents)}</td>
              <td>{dollars(refundedCents)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  )
}

async function Inbox({ principal }: { principal: Principal }) {
  const { items } = await agent.approvals({ principal })
  return (
    <section aria-label="Inbox">
      <h2>Waiting for you</h2>
      {items.length === 0 && <p>Nothing waits.</p>}
      {items.map(({ id, ownerId, confirm, arguments: { reason }, preview }) => (
        <form key={id} className="card">
          <strong>{confirm}</strong>
          <p>
            {ownerId}: {String(reason ?? "")}
          </p>
          <Changes preview={preview} />
          <button formAction={decide.bind(null, id, true)}>Approve</button>
          <button formAction={decide.bind(null, id, false)}>Deny</button>
        </form>
      ))}
    </section>
  )
}

async function Assistant({ principal }: { principal: Principal }) {
  // A chat's id is its user's own, so everyone can have the same.
  const [api, id] = ["/api/agent/agents/support/chat", "support"]
  const history = await agent.as(principal).fetch(new Request(`http://localhost${api}/${id}/messages`))
  const { messages } = await history.json()
  return (
    <section aria-label="Assistant">
      <h2>Assistant</h2>
      {!process.env.MODEL && <p className="note">A script answers here, not a model. Set MODEL for a real one.</p>}
      <Chat key={principal.id} api={api} id={id} history={messages} suggestions={suggestions} />
    </section>
  )
}

export default async function Home({ searchParams }: PageProps<"/">) {
  const user = await currentUser()
  if (!user) return <SignIn />
  const { refused } = await searchParams
  return (
    <>
      <header>
        <h1>Shop</h1>
        <a href="/api/agent/console">Console</a>
        <form action={signOut}>
          <button>Sign out {user.name}</button>
        </form>
      </header>
      {refused && <p role="alert">That request can no longer be decided.</p>}
      <main>
        {user.role === "staff" ? <Inbox principal={user} /> : <Orders principal={user} />}
        <Assistant principal={user} />
      </main>
    </>
  )
}
