/** Has OpenTofu encrypt its plans. */
export const TF_ENCRYPTION = `
  key_provider "pbkdf2" "key" {
    passphrase = "correct horse battery staple"
    iterations = 200000
  }
  method "aes_gcm" "aes" {
    keys = key_provider.pbkdf2.key
  }
  plan {
    method = method.aes_gcm.aes
  }`;
