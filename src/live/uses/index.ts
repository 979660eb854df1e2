/**
 * Follows each token forwards, from where it enters a configuration to the blocks that use it. Tracing back from
 * every block, as is done for a provider's token, would mean parsing them all.
 */
import type { Environment } from '../../base/environment.ts';
import { groupBy } from '../../base/groups.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  type Block,
  type Body,
  type Expression,
  expressionsIn,
  type Position,
} from '../../terraform/hcl/syntax.ts';
import { CONNECTION_ARGUMENTS, KUBERNETES_TYPES } from '../providers/dialects.ts';
import { type Holder, MAYBE, placesIn } from './holders.ts';
import { localsReading, readersOf } from './readers.ts';
import { calledModules, type TokenOrigin, tokenOriginsIn } from './sources.ts';

/** A place outside the Kubernetes provider blocks that is given a cloud's token. */
export interface TokenUse {
  /** A provisioner's type, or else the type of the resource, data source or provider. */
  readonly kind: string;
  readonly address: string;
  readonly module: Module;
  readonly block: Block;
  /** The provisioner's body, or else the block's. */
  readonly body: Body;
  /** Where the provisioner starts, if it is one and that is known. */
  readonly position?: Position | undefined;
  readonly origins: readonly TokenOrigin[];
  /** The values in its scope that have the token. */
  readonly holders: readonly Holder[];
  /** False if all that it reads may be other parts of a value that has the token. */
  readonly isCertain: boolean;
}

const BLOCK_TYPES = ['locals', 'module', 'output', 'resource', 'data', 'ephemeral', 'provider', 'check'];
/** A Kubernetes provider's login has a protection of its own. */
const LOGIN_ARGUMENTS = [
  ...CONNECTION_ARGUMENTS,
  'exec',
  'kubernetes',
  'kubeconfig_raw',
  'kubeconfig_path',
  'kapp',
];
const META_ARGUMENTS = ['count', 'for_each', 'depends_on', 'lifecycle', 'provisioner', 'connection'];
const FILE_CONTENTS = ['content', 'sensitive_content', 'content_base64'];
export const FILE_TYPES = ['local_file', 'local_sensitive_file'];
/** Types that only hand a value on: for each of their arguments, the attributes in which it comes out. */
const RELAYS: Readonly<Record<string, Readonly<Record<string, readonly string[]>>>> = {
  null_resource: { triggers: ['triggers'] },
  terraform_data: { input: ['input', 'output'], triggers_replace: ['triggers_replace'] },
  time_sleep: { triggers: ['triggers'] },
  null_data_source: { inputs: ['outputs'] },
  template_file: { template: ['rendered'], vars: ['rendered'] },
};

const UNREACHED = { origins: [], holders: [], isCertain: false };

export function findTokenUses(configuration: Configuration, env: Environment): TokenUse[] {
  const uses = new Map<Body, TokenUse>();
  for (const origin of tokenOriginsIn(configuration, env)) {
    // A map's iterator also visits the entries that are added on the way.
    const holders = new Map<string, Holder>([['', origin]]);
    const reached: Step['used'][number][] = [];
    for (const holder of holders.values()) {
      for (const written of readersOf(holder).filter(({ type }) => BLOCK_TYPES.includes(type))) {
        const { next, used } = follow(holder, written, configuration);
        for (const each of next) holders.set([each.module.key, each.reference, ...each.keys].join(' '), each);
        reached.push(...used);
      }
    }
    const inModule = groupBy(holders.values(), ({ module }) => module);
    for (const use of reached) {
      const known = uses.get(use.body);
      uses.set(use.body, {
        ...use,
        origins: [...new Set([...(known?.origins ?? []), origin])],
        holders: [
          ...new Set([...(known?.holders ?? []), ...use.holders, ...(inModule.get(use.module) ?? [])]),
        ],
        isCertain: use.isCertain || known?.isCertain === true,
      });
    }
  }
  const rank = ({ module }: TokenUse) => configuration.modules.indexOf(module);
  const turn = ({ block, body }: TokenUse) => provisionersOf(block.body).findIndex((it) => it.body === body);
  return [...uses.values()].sort(
    (a, b) =>
      rank(a) - rank(b) ||
      a.block.file.localeCompare(b.block.file) ||
      a.block.line - b.block.line ||
      turn(a) - turn(b),
  );
}

/** Every `local-exec` provisioner and `external` data source. One that no token reaches has no origins. */
export function programUses(configuration: Configuration, env: Environment): TokenUse[] {
  const traced = new Map(findTokenUses(configuration, env).map((use) => [use.body, use]));
  return calledModules(configuration).flatMap((module) => {
    const written = [...module.blocks('resource', 'local-exec'), ...module.blocks('data', 'external')];
    const blocks = new Set(written.map((block) => module.block(block.type, ...block.labels) ?? block));
    return [...blocks].flatMap((block) =>
      [{ kind: block.labels[0] ?? '', body: block.body }, ...provisionersOf(block.body)]
        .filter(({ kind }) => kind === 'local-exec' || kind === 'external')
        .map((use) => traced.get(use.body) ?? { ...placeOf(block, module), ...use, ...UNREACHED }),
    );
  });
}

interface Step {
  readonly next: readonly Holder[];
  readonly used: readonly Omit<TokenUse, 'origins'>[];
}

/** What one block does with a holder: the new holders that it makes, and its own uses. */
function follow(holder: Holder, written: Block, configuration: Configuration): Step {
  const { module } = holder;
  const [label = ''] = written.labels;
  if (written.type === 'provider') return { next: [], used: providerUses(holder, written) };
  if (written.type === 'check') {
    const scoped = written.body
      .blocks('data')
      .map(({ labels, body }) => ({ type: 'data', labels, body, file: written.file, line: written.line }));
    return { next: [], used: scoped.flatMap((block) => followResource(block, module, [holder]).used) };
  }
  if (written.type === 'locals') {
    const next = localsReading(written, holder).flatMap((local) =>
      heldBy(module.local(local), [holder], { module, reference: `local.${local}`, keys: [] }),
    );
    return { next, used: [] };
  }
  const block = module.block(written.type, ...written.labels) ?? written;
  const { body } = block;
  const each = heldBy(body.attribute('for_each'), [holder], { module, reference: 'each.value', keys: [] });
  const inScope = [holder, ...each];
  if (block.type === 'output') {
    const caller = configuration.callerOf(module);
    const output = caller && { module: caller.module, reference: `module.${caller.call.labels[0]}` };
    return {
      next: output ? heldBy(body.attribute('value'), inScope, { ...output, keys: [label] }) : [],
      used: [],
    };
  }
  if (block.type === 'module') {
    const child = configuration.childOf(module, label);
    const inputs = (module: Module) =>
      body.names
        .filter(isArgument)
        .flatMap((input) =>
          heldBy(body.attribute(input), inScope, { module, reference: `var.${input}`, keys: [] }),
        );
    return { next: child ? inputs(child) : [], used: [] };
  }
  return followResource(block, module, inScope);
}

function followResource(block: Block, module: Module, inScope: readonly Holder[]): Step {
  const [type = ''] = block.labels;
  const { body } = block;
  const reference = referenceTo(block);
  const place = placeOf(block, module);
  const relay = Object.hasOwn(RELAYS, type) ? RELAYS[type] : undefined;
  const own = relay ? undefined : reading(body, inScope);
  const relayed = Object.entries(relay ?? {}).flatMap(([argument, attributes]) =>
    attributes.flatMap((key) =>
      heldBy(body.attribute(argument), inScope, { module, reference, keys: [key] }),
    ),
  );
  // Whatever is given the name of a file is given what is in it.
  const filed = own && FILE_TYPES.includes(type) ? ['filename', ...FILE_CONTENTS] : [];
  const next = [...relayed, ...filed.map((key) => ({ module, reference, keys: [key] }))];
  const withSelf = [...inScope, ...next.map((holder) => ({ ...holder, reference: 'self' }))];
  const provisioners = provisionersOf(body).flatMap((provisioner) => {
    const read = reading(provisioner.body, withSelf);
    return read ? [{ ...provisioner, ...read }] : [];
  });
  return {
    next,
    used: [...(own ? [{ kind: type, body, ...own }] : []), ...provisioners].map((use) => ({
      ...place,
      ...use,
    })),
  };
}

/** A token in a cloud's provider is a login. */
function providerUses(holder: Holder, block: Block): Step['used'] {
  const { module } = holder;
  const [name = ''] = block.labels;
  const type = module.providerType(name);
  const isCloud = ALL_CLOUDS.some(({ providerTypes }) => providerTypes.includes(type));
  if (isCloud) return [];
  const { body } = block;
  const names = body.names.filter(
    (each) => !(KUBERNETES_TYPES.includes(type) && LOGIN_ARGUMENTS.includes(each)),
  );
  const read = reading({ ...body, names }, [holder]);
  return read ? [{ ...placeOf(block, module), kind: 'provider', body, ...read }] : [];
}

function placeOf(block: Block, module: Module) {
  return { address: [module.address, referenceTo(block)].filter(Boolean).join('.'), module, block };
}

function referenceTo({ type, labels }: Block): string {
  return (type === 'resource' ? labels : [type, ...labels]).join('.');
}

/** In JSON, a provisioner's type is a key of its body. */
function provisionersOf(body: Body): Pick<TokenUse, 'kind' | 'body' | 'position'>[] {
  return body.blocks('provisioner').flatMap(({ labels: [kind], body, position }) => {
    if (kind) return [{ kind, body, position }];
    return body.names.flatMap((kind) => body.blocks(kind).map((inner) => ({ kind, body: inner.body })));
  });
}

function heldBy(expression: Expression | undefined, inScope: readonly Holder[], as: Holder): Holder[] {
  const places = expression ? inScope.flatMap((holder) => placesIn(expression, holder)) : [];
  return places.map((keys) => ({ ...as, keys: [...as.keys, ...keys] }));
}

/** Returns undefined if the body's arguments read none of the holders. */
function reading(
  body: Body,
  holders: readonly Holder[],
): Pick<TokenUse, 'holders' | 'isCertain'> | undefined {
  const places = expressionsIn(body, isArgument).flatMap((expression) =>
    holders.flatMap((holder) => placesIn(expression, holder)),
  );
  return places.length > 0 ? { holders, isCertain: places.some((keys) => !keys.includes(MAYBE)) } : undefined;
}

function isArgument(name: string): boolean {
  return !META_ARGUMENTS.includes(name);
}
