project(
  'fastopt', 'c', 'cython',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir('fastopt', install_dir: py.get_install_dir(), exclude_directories: '__pycache__')
subdir('src/_fastopt')
