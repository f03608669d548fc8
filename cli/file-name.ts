import mime from 'mime';

/** The end of `Report v1.2` is none. */
const EXTENSION = /\.\d?[a-z][a-z\d]{0,11}$/i;

/** Adds the media type's extension to a name that has none. */
export function withExtension(name: string, mediaType = ''): string {
  const extension = EXTENSION.test(name) ? null : mime.getExtension(mediaType.toLowerCase());
  return extension && extension !== 'bin' ? `${name}.${extension}` : name;
}
