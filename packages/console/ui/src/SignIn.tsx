import { KeyRound } from "lucide-react"
import { signInWith, token } from "./api/token.ts"
import { Notice } from "./parts/states.tsx"

export const SignIn = () => (
  <main className="centred">
    <form
      className="card padded stack"
      onSubmit={(event) => {
        event.preventDefault()
        signInWith(
          String(new FormData(event.currentTarget).get("token"))
            .trim()
            .replace(/^Bearer\s+/i, "")
        )
      }}
    >
      <span className="emblem">
        <KeyRound />
      </span>
      <h1>Sign in</h1>
      <p className="muted">Sign in to the app and reload this page, or open your sign-in link. A token works too.</p>
      {token() && <Notice tone="bad">That token is wrong or has expired. A link may also have been cut short.</Notice>}
      <label className="field">
        Access token
        <input name="token" type="password" autoComplete="off" required />
      </label>
      <button className="primary">Sign in</button>
    </form>
  </main>
)
