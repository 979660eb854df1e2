const SECRET_SHAPES: readonly RegExp[] = [
  /k8s-aws-v1\.[\w-]+/g,
  /ya29\.[\w.-]+/g,
  /\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g,
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?/g,
  /(?<=X-Amz-(?:Signature|Security-Token|Credential)=)[^&\s"]+/gi,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  // In HCL, a URL may take its password from a variable, whose name is no secret.
  /(?<=:\/\/[^/\s:@]{1,200}:)(?!\$\{[\w.()-]+\}@)[^/\s@]+(?=@)/g,
];

/** Removes whatever looks like a secret from text that may quote a library's error or a server's reply. */
export function redact(text: string): string {
  return SECRET_SHAPES.reduce((result, shape) => result.replace(shape, '[redacted]'), text);
}
