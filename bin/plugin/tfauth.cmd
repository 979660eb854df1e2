@setlocal
@if "%1"=="credential" for %%v in (NODE_OPTIONS NODE_ICU_DATA NODE_V8_COVERAGE OPENSSL_CONF) do @set %%v=
@"%TFAUTH_NODE%" "%TFAUTH_ENTRY%" %*
