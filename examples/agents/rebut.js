// Save as .opencode/plugins/rebut.js. OpenCode has no stop hook, so this prompts a session again once it is idle.
export const Rebut = async ({ $, client, directory }) => {
  const sentBack = new Set();

  async function check(id) {
    const { data: session } = await client.session.get({ path: { id } });
    const { data: messages } = await client.session.messages({ path: { id } });
    const last = messages.at(-1)?.info;
    // Neither a subagent nor a session that was interrupted has finished the work.
    if (session.parentID || last?.role !== "assistant" || last.error) return;
    const input = JSON.stringify({ cwd: directory, session_id: id, stop_hook_active: sentBack.delete(id) });
    const { reason, systemMessage } = await $`rebut hook < ${new Response(input)}`.json();
    if (systemMessage) await client.tui.showToast({ body: { message: systemMessage, variant: "info" } });
    if (!reason) return;
    sentBack.add(id);
    const model = { providerID: last.providerID, modelID: last.modelID };
    await client.session.prompt({ path: { id }, body: { agent: last.agent, model, parts: [{ type: "text", text: reason }] } });
  }

  return {
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      await check(event.properties.sessionID).catch((error) =>
        client.tui.showToast({ body: { message: `rebut hook: ${error.stderr ?? error}`, variant: "error" } }),
      );
    },
  };
};
