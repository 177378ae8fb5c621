// Starts `congruo lsp` for the theories that are open.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @returns {Promise<void>} */
function activate() {
  const command = workspace.getConfiguration("congruo").get("path", "congruo");
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "congruo" }));

  client = new LanguageClient("congruo", "Congruo", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
}

/** @returns {Promise<void> | undefined} */
function deactivate() {
  return client?.stop();
}

module.exports = { activate, deactivate };
