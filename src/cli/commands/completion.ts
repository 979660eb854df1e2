import { Argument, Command } from 'commander';

const BASH = "complete -o default -C 'tfauth complete-line' tfauth";
const SCRIPTS: Readonly<Record<string, string>> = {
  bash: BASH,
  zsh: `(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\nautoload -Uz bashcompinit && bashcompinit\n${BASH}`,
  fish: "complete -c tfauth -a '(COMP_LINE=(commandline -cp) tfauth complete-line)'",
};

const EXAMPLES = `
Add one of these to your shell's start-up file:
  eval "$(tfauth completion bash)"
  eval "$(tfauth completion zsh)"
  tfauth completion fish | source`;

export function completionCommand(): Command {
  return new Command('completion')
    .description("print the script that completes tfauth's words, and the wrapped tool's")
    .addArgument(new Argument('[shell]', 'your shell').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', EXAMPLES)
    .action((shell: string | undefined, _, command: Command) => {
      process.stdout.write(
        `${SCRIPTS[shell ?? ''] ?? command.error('name your shell: bash, zsh or fish')}\n`,
      );
    });
}
