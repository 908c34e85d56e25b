import { QueryClient, QueryClientProvider } from "@tanstack/react-query"
import { createRoot } from "react-dom/client"
import { Router } from "wouter"
import { basePath, statusOf } from "./api/http.ts"
import { takeTokenFromAddress } from "./api/token.ts"
import { Shell } from "./Shell.tsx"
import "./styles/base.css"
import "./styles/layout.css"
import "./styles/screens.css"
import "./styles/team.css"
import "./styles/approvals.css"
import "./styles/chat.css"

takeTokenFromAddress()
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload())

// "always", or a browser that thinks itself offline would hold a decision back and send it later.
const client = new QueryClient({
  defaultOptions: {
    queries: { networkMode: "always", retry: (failures, error) => failures < 1 && statusOf(error) === 0 },
    mutations: { networkMode: "always" }
  }
})

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={client}>
    <Router base={`${basePath}/console`}>
      <Shell />
    </Router>
  </QueryClientProvider>
)
