// The runs of `trailsift serve`, fetched as they are opened.

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Start trailsift serve again, then reload this page.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

export async function serverSource() {
  const part = (run, name) => ask(`parts/${name}?${new URLSearchParams({ session: run.id })}`);
  return {
    batch: await ask("batch"),
    part,
    findings: async (run) => (run.findings ? part(run, "findings") : []),
    tables: () => ask("tables"),
    sql: (query) =>
      ask("sql", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ query }) }),
  };
}
