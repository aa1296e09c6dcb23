// Shows the server the buffers of Cargo.toml and Cargo.lock, so that their marks follow edits and have fixes.

import {
  CodeActionKind,
  CodeActionRequest,
  DidChangeTextDocumentNotification,
  DidCloseTextDocumentNotification,
  DidOpenTextDocumentNotification,
  DidSaveTextDocumentNotification,
  type DocumentSelector,
  type LanguageClient,
  type RegistrationData,
  type StaticFeature,
  TextDocumentSyncKind,
} from "vscode-languageclient/node";

const documentSelector = [{ scheme: "file", pattern: "**/Cargo.{toml,lock}" }];

function registration<Options>(options: Options): RegistrationData<Options & { documentSelector: DocumentSelector }> {
  return { id: "cargo-files", registerOptions: { documentSelector, ...options } };
}

/** In the client's own selector, these files would get Rust's formatting and completion too. */
export function cargoFiles(client: LanguageClient): StaticFeature {
  return {
    // This runs at each start, also at the client's own after a crash.
    initialize() {
      client.getFeature(DidOpenTextDocumentNotification.method).register(registration({}));
      client
        .getFeature(DidChangeTextDocumentNotification.method)
        .register(registration({ syncKind: TextDocumentSyncKind.Incremental }));
      client.getFeature(DidSaveTextDocumentNotification.method).register(registration({}));
      client.getFeature(DidCloseTextDocumentNotification.method).register(registration({}));
      client
        .getFeature(CodeActionRequest.method)
        .register(registration({ codeActionKinds: [CodeActionKind.QuickFix] }));
    },
    fillClientCapabilities: () => undefined,
    getState: () => ({ kind: "static" }),
    clear: () => undefined,
  };
}
