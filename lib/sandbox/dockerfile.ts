import { GUEST_MAIN, GUEST_MOUNT } from '../../lambda/workspace/linux/guest-files.ts';
import { GUEST_PORT, HOOKS_PORT } from '../../lambda/workspace/linux/microvm/settings.ts';

export const REQUIREMENTS_FILE = 'requirements.txt';
export const GUEST_FOLDER = 'kit';

const PYTHON_PACKAGES = ['pandas', 'numpy', 'matplotlib', 'openpyxl'];
const SYSTEM_PYTHON = 'python3.13';
/** The base has coreutils as `coreutils-single`, with which the full package conflicts. */
const SYSTEM_PACKAGES = [
  SYSTEM_PYTHON,
  `${SYSTEM_PYTHON}-pip`,
  ...'bash diffutils file findutils gawk git-core grep gzip jq procps-ng sed sqlite tar unzip which zip'.split(
    ' ',
  ),
];
/** A virtual environment, so that pip never meets a package that dnf installed. */
const VENV = '/opt/python';
const PYTHON = `${VENV}/bin/python3`;
const FONT_CACHE = '/var/cache/matplotlib';
const USER = '1000';

export function requirements(packages: string[]): string {
  return `${[...new Set([...PYTHON_PACKAGES, ...packages])].join('\n')}\n`;
}

/** No shell sees a name that the user gave. */
export function dockerfile(systemPackages: string[]): string {
  const exec = (...words: string[]): string => JSON.stringify(words);
  const installed = new Set([...SYSTEM_PACKAGES, ...systemPackages]);
  return `FROM public.ecr.aws/lambda/microvms:al2023-minimal
RUN echo 'sandbox:x:${USER}:${USER}::/work:/bin/bash' >> /etc/passwd && echo 'sandbox:x:${USER}:' >> /etc/group
RUN ${exec('dnf', 'install', '-y', '--setopt=install_weak_deps=0', ...installed)}
RUN dnf clean all && ${SYSTEM_PYTHON} -m venv ${VENV}
COPY ${REQUIREMENTS_FILE} ${VENV}/
RUN ${PYTHON} -m pip install --no-cache-dir --prefer-binary -r ${VENV}/${REQUIREMENTS_FILE}
ENV PATH=${VENV}/bin:/usr/local/bin:/usr/bin:/usr/sbin LANG=C.UTF-8 MPLBACKEND=Agg MPLCONFIGDIR=${FONT_CACHE}
RUN mkdir -p /work /state /tmp ${FONT_CACHE} && ${PYTHON} -c 'import matplotlib.pyplot'
RUN chown -R ${USER}:${USER} /work /state ${FONT_CACHE} && chmod 1777 /tmp
COPY ${GUEST_FOLDER} ${GUEST_MOUNT}
RUN ${PYTHON} -m compileall -q ${GUEST_MOUNT} && chmod -R a+rX,go-w ${GUEST_MOUNT}
ENV HOME=/work
EXPOSE ${GUEST_PORT} ${HOOKS_PORT}
CMD ${exec(PYTHON, '-I', `${GUEST_MOUNT}/${GUEST_MAIN}`, '--listen', '0.0.0.0', '--user', USER)}
`;
}
